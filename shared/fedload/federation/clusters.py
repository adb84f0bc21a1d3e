"""Groups of like clients, by Mean Shift on their standardized summaries."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fedload.federation.blobs import Blobs
from fedload.federation.capping import capped_samples
from fedload.federation.cohorts import able_to_train, trainers
from fedload.federation.publishing import publish
from fedload.federation.state import Cluster, RunState

# Summaries are shares and ratios. One that differs by less across the fleet is noise, and is not blown up.
_MIN_SPREAD = 0.05


def form_clusters(state: RunState, blobs: Blobs) -> RunState:
    """A new cluster starts from the mean of its members' models so far."""
    founders = trainers(state)
    summaries = {client: survey.summary for client, survey in state.surveys.items() if survey.summary}
    # Once all have explained their models, how they use the features tells them apart too.
    explained = {client: report.importance for client, report in state.trained.items() if report.importance}
    if set(founders) <= set(explained):
        usual = tuple(np.mean(list(explained.values()), axis=0).tolist())
        summaries = {client: summary + explained.get(client, usual) for client, summary in summaries.items()}
    cluster_of = find_clusters(summaries, founders, state.experiment.clustering.bandwidth)

    everyone = able_to_train(state)  # with those yet to join, which count toward a rule's fleet

    def continued(members: list[str]) -> Cluster:
        before = [client for client in everyone if state.cluster(client) is state.cluster(members[0])]
        if members == before or state.round == 1:
            return state.cluster(members[0]).model_copy()
        models = [
            blobs.weights(state.cluster(client).model, state.size).astype(np.float64) for client in members
        ]
        samples = list(capped_samples(state, members).values())
        mean = np.average(models, axis=0, weights=samples).astype(np.float32)
        return publish(state, mean, None, blobs).model_copy(update={"since": state.round})

    groups = (
        [client for client in everyone if cluster_of[client] == number]
        for number in range(max(cluster_of.values()) + 1)
    )
    return replace(state, clusters=tuple(map(continued, groups)), cluster_of=cluster_of)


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
