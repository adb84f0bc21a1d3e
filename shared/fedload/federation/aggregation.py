"""A round's updates become the clusters' next models, and those the global one."""

import time
import tracemalloc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from fedload.basics import Document, Floats, Tensor
from fedload.errors import FedloadError
from fedload.federation.blobs import Blobs, StoredVectors
from fedload.federation.clusters import find_clusters
from fedload.federation.cohorts import able_to_train, trainers
from fedload.federation.faults import faulty_clients, spoiled
from fedload.federation.publishing import publish
from fedload.federation.rules.base import Round, Rule, State, Update
from fedload.federation.state import Cluster, Cost, RunState
from fedload.protocol.buffers import is_sound
from fedload.updates.codecs import update_chain
from fedload.updates.encoding import read_update
from fedload.user_code import user_code_errors


class Aggregation:
    """`state` already holds the round's reports."""

    def __init__(self, state: RunState, rule: Rule, settings: Document, blobs: Blobs) -> None:
        self._state, self._rule, self._settings, self._blobs = state, rule, settings, blobs
        self._shared = state.shared_weights()
        self._faulty = set(faulty_clients(state))
        self._cpu_seconds, self._peak_bytes = 0.0, 0

    def apply(self, bodies: Mapping[str, bytes]) -> dict[str, Any]:
        """What changes in the run's state."""
        state = self._state
        updates = [self._update(client, body) for client, body in bodies.items()]
        max_share = _max_share(state, len(updates))
        by_cluster = (
            [each for each in updates if state.cluster_of.get(each.client, 0) == number]
            for number in range(len(state.clusters))
        )
        clusters = tuple(
            self._next_cluster(number, _capped(own, max_share)) for number, own in enumerate(by_cluster)
        )
        model = clusters[0].model if len(clusters) == 1 else self._combine(clusters)
        cost = Cost(cpu_seconds=round(self._cpu_seconds, 6), peak_bytes=self._peak_bytes)
        return {"clusters": clusters, "model": model, "cost": cost}

    def _update(self, client: str, body: bytes) -> Update:
        start = self._shared_part(self._state.cluster(client).model)
        chain = update_chain(self._state.experiment.codecs)
        parts = read_update(body, chain, start.astype(np.float32), self._state.extra_values)
        weights: Floats = parts[0].astype(np.float64)
        if client in self._faulty:
            weights = start + spoiled(self._state, client, weights - start)
        trained = self._state.trained[client]
        return Update(
            client,
            weights,
            self._state.surveys[client].train,
            parts[1].astype(np.float64),
            np.array(trained.importance or ()),
            trained.r2 or 0,
        )

    def _next_cluster(self, number: int, updates: Sequence[Update]) -> Cluster:
        cluster = self._state.clusters[number]
        if not updates:  # none of its clients was drawn
            return cluster
        stored = StoredVectors(cluster.rule_state, self._blobs)
        model, changed = self._aggregate(
            self._round(cluster.model, updates, stored, len(self._members(number)))
        )
        rule_state = cluster.rule_state | {
            name: self._blobs.add_vector(values) for name, values in changed.items()
        }
        published = publish(self._state, self._whole(model), cluster, self._blobs)
        return published.model_copy(update={"since": cluster.since, "rule_state": rule_state})

    def _combine(self, clusters: Sequence[Cluster]) -> str:
        """Each cluster counts as one client, with its members' samples and their mean explanation."""
        state, updates = self._state, []
        samples = _believed_samples(state, able_to_train(state))
        for number, cluster in enumerate(clusters):
            members = self._members(number)
            if reports := [state.trained[client] for client in members if client in state.trained]:
                updates.append(
                    Update(
                        str(number),
                        self._shared_part(cluster.model),
                        sum(samples[client] for client in members),
                        importance=np.mean([report.importance or () for report in reports], axis=0),
                        r2=fmean(report.r2 or 0 for report in reports),
                    )
                )
        round = self._round(state.model, updates, {}, len(clusters))
        model = (
            self._aggregate(round)[0] if self._rule.needs_importance else round.model + round.mean_change()
        )
        return self._blobs.add_vector(self._whole(model))

    def _members(self, number: int) -> list[str]:
        return [
            client for client in able_to_train(self._state) if self._state.cluster_of.get(client, 0) == number
        ]

    def _round(self, model: str, updates: Sequence[Update], stored: State, fleet_size: int) -> Round:
        state = self._state
        sizes = (layer.size for layer in state.layers if self._shared[layer.start])
        layers = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        return Round(
            state.round,
            self._shared_part(model),
            updates,
            stored,
            layers,
            fleet_size,
            np.array(state.distinctness),
        )

    def _aggregate(self, round: Round) -> tuple[Floats, State]:
        name = self._state.experiment.aggregation.rule
        with (
            user_code_errors(name),
            self._measured(),
            np.errstate(all="ignore"),
        ):  # reported below, by its cause
            result = self._rule.aggregate(round, self._settings)
            if not isinstance(result, tuple):
                raise FedloadError(f"The rule {name} must return a pair: the model, and its state's changes.")
            model, changed = result
            is_whole = model.shape == round.model.shape and all(
                np.isfinite(np.asarray(values, np.float32)).all() for values in (model, *changed.values())
            )
        if is_whole and not is_sound(model):
            raise FedloadError(f"The model diverged in round {round.number}, and the one before is kept.")
        if not is_whole:
            raise FedloadError(
                f"The rule {name} gave a model or a state that is not finite, or of another length."
            )
        return model, changed

    def _shared_part(self, model: str) -> Floats:
        return self._blobs.weights(model, self._state.size)[self._shared].astype(np.float64)

    def _whole(self, shared_part: Floats) -> Tensor:
        model = self._blobs.weights(self._state.first_model, self._state.size)
        model[self._shared] = shared_part
        return model

    @contextmanager
    def _measured(self) -> Iterator[None]:
        tracemalloc.start()
        started = time.thread_time()
        try:
            yield
        finally:
            self._cpu_seconds += time.thread_time() - started
            self._peak_bytes = max(self._peak_bytes, tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()


def _capped(updates: list[Update], max_share: float) -> list[Update]:
    counts = _capped_counts([update.samples for update in updates], max_share)
    return [update._replace(samples=count) for update, count in zip(updates, counts, strict=True)]


def _capped_counts(counts: list[int], max_share: float) -> list[int]:
    """Nobody can check a count of samples, so none may be more than this share of the total."""
    if len(counts) < 2 or max_share == 1:
        return counts
    total, odds = sum(counts), max_share / (1 - max_share)
    return [min(count, int(odds * (total - count))) for count in counts]


def _believed_samples(state: RunState, clients: list[str]) -> dict[str, int]:
    """For a mean of these clients' models."""
    counts = [state.surveys[client].train for client in clients]
    return dict(zip(clients, _capped_counts(counts, _max_share(state, len(clients))), strict=True))


def _max_share(state: RunState, clients: int) -> float:
    """With fewer than three clients there is no majority to compare with, so nothing is capped."""
    return state.experiment.training.max_share if clients >= 3 else 1


def form_clusters(state: RunState, blobs: Blobs) -> dict[str, Any]:
    """What changes in the run's state. A cluster starts from the mean of its members' models so far."""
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
        samples = list(_believed_samples(state, members).values())
        mean = np.average(models, axis=0, weights=samples).astype(np.float32)
        return publish(state, mean, None, blobs).model_copy(update={"since": state.round})

    groups = (
        [client for client in everyone if cluster_of[client] == number]
        for number in range(max(cluster_of.values()) + 1)
    )
    return {"clusters": tuple(map(continued, groups)), "cluster_of": cluster_of}
