"""Groups of like clients, by Mean Shift on their standardized summaries."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

# Summaries are shares and ratios. One that differs by less across the fleet is noise, and is not blown up.
_MIN_SPREAD = 0.05


def find_clusters(
    summaries: Mapping[str, Sequence[float]], founders: Collection[str], bandwidth: float
) -> dict[str, int]:
    """The founders form the clusters, numbered in client order. Every other client gets the nearest.

    Distance is scaled so that the founders' RMS distance from their mean is at most 1.
    """
    from sklearn.cluster import MeanShift  # a second to import, so only when asked

    points = np.array(list(summaries.values()))
    is_founder = np.array([client in founders for client in summaries])
    spread = np.maximum(points[is_founder].std(axis=0), _MIN_SPREAD)
    points = (points - points[is_founder].mean(axis=0)) / spread
    points /= max(np.sqrt(points[is_founder].var(axis=0).sum()), 1)
    labels = MeanShift(bandwidth=bandwidth).fit_predict(points[is_founder]).tolist()
    numbers = np.array([list(dict.fromkeys(labels)).index(label) for label in labels])
    centers = np.array(
        [points[is_founder][numbers == number].mean(axis=0) for number in range(numbers.max() + 1)]
    )
    clusters = ((points[:, None] - centers) ** 2).sum(axis=-1).argmin(axis=1)
    clusters[is_founder] = numbers
    return dict(zip(summaries, clusters.tolist(), strict=True))
