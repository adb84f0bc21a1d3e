"""Groups similar clients, by Mean Shift on their standardized summaries."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fedload.federation.blobs import Blobs
from fedload.federation.capping import capped_samples
from fedload.federation.cohorts import trainers
from fedload.federation.publishing import publish_trained
from fedload.federation.state import Cluster, Run

# Summaries hold shares and ratios. A spread below this is noise, which standardizing must not amplify.
_MIN_SPREAD = 0.05


def form_clusters(run: Run, blobs: Blobs) -> Run:
    rows, founders = run.clients, set(trainers(run, run.round))
    summaries = {
        client: row.survey.summary for client, row in rows.items() if row.survey and row.survey.summary
    }
    # Once all eligible clients have sent feature importances, the clustering uses those too.
    explained = {
        client: row.trained.importance
        for client, row in rows.items()
        if row.trained and row.trained.importance
    }
    if founders <= explained.keys():
        usual = tuple(np.mean(list(explained.values()), axis=0).tolist())
        summaries = {client: summary + explained.get(client, usual) for client, summary in summaries.items()}
    cluster_of = find_clusters(summaries, founders, run.experiment.clustering.bandwidth)
    # Clients that have yet to join are members too, since they count toward a rule's `fleet_size`.
    groups = (
        [client for client in rows.rosters.able_to_train if cluster_of[client] == number]
        for number in range(max(cluster_of.values()) + 1)
    )
    training = replace(run.training, clusters=tuple(_cluster_for(members, run, blobs) for members in groups))
    moved = {client: replace(rows[client], cluster=number) for client, number in cluster_of.items()}
    return replace(run.with_rows(moved), training=training)


def _cluster_for(members: list[str], run: Run, blobs: Blobs) -> Cluster:
    """Keeps a cluster whose members are unchanged. A new one starts from the mean of its members' models."""
    rows, before = run.clients, run.clients[members[0]].cluster
    if run.round == 1 or members == [
        name for name in rows.rosters.able_to_train if rows[name].cluster == before
    ]:
        return run.training.clusters[before or 0]
    models = [
        blobs.weights(run.cluster(client).model, run.setup.size).astype(np.float64) for client in members
    ]
    mean = np.average(models, axis=0, weights=list(capped_samples(run, members).values())).astype(np.float32)
    first = publish_trained(run.experiment.codecs, mean, blobs)
    return Cluster(model=first.model, patches=first.patches, since=run.round)


def find_clusters(
    summaries: Mapping[str, Sequence[float]], founders: Collection[str], bandwidth: float
) -> dict[str, int]:
    """Clusters the clients in `founders`, and puts every other client in the nearest cluster.

    Clusters are numbered in client order. Distance is scaled so that the founders' RMS distance from their
    mean is at most 1.
    """
    from sklearn.cluster import MeanShift  # This import takes a second, so it waits until it is needed.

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
