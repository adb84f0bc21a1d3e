"""Pearson correlations over the fleet's training samples, from sums that hold no single row."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats

Moments = tuple[tuple[float, ...], ...]


class Statistics(NamedTuple):
    means: Floats
    deviations: Floats
    correlations: Floats  # 0 where a column is constant, and 1 on the diagonal


def moments_of(rows: Floats) -> Moments:
    """The cross-products of [1, columns...], which hold the count and the sums too."""
    table = np.column_stack([np.ones(len(rows)), rows])
    return tuple(map(tuple, np.einsum("ni,nj->ij", table, table).tolist()))


def pool_moments(moments: Iterable[Moments]) -> Statistics:
    total = np.sum([np.array(each) for each in moments], axis=0)
    means = total[0, 1:] / total[0, 0]
    covariances = total[1:, 1:] / total[0, 0] - np.outer(means, means)
    variances = np.diag(covariances)
    # A smaller variance is only rounding error.
    deviations = np.sqrt(np.where(variances > 1e-12 * means**2, variances, 0))
    scales = np.where(deviations > 0, deviations, np.inf)
    correlations = covariances / np.outer(scales, scales)
    np.fill_diagonal(correlations, 1)
    return Statistics(means, deviations, correlations)
