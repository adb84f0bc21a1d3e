"""A round's updates become the clusters' next models, and those the global one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import fmean

import numpy as np

from fedload.basics import Document, Floats, Tensor
from fedload.errors import FedloadError
from fedload.federation.blobs import Blobs, StoredVectors
from fedload.federation.capping import cap_updates, capped_samples, max_share
from fedload.federation.cohorts import able_to_train
from fedload.federation.decoding import shared_part
from fedload.federation.profiling import Profiler
from fedload.federation.publishing import publish
from fedload.federation.rules.base import Round, Rule, State, Update
from fedload.federation.state import Cluster, RunState
from fedload.protocol.buffers import is_sound
from fedload.user_code import user_code_errors


def aggregate(
    state: RunState, updates: Sequence[Update], rule: Rule, settings: Document, blobs: Blobs
) -> RunState:
    """The state with each cluster's next model, and the global one."""
    step, share = _Aggregation(state, rule, settings, blobs), max_share(state, len(updates))
    by_cluster = (
        [update for update in updates if state.cluster_of.get(update.client, 0) == number]
        for number in range(len(state.clusters))
    )
    clusters = tuple(
        step.next_cluster(number, cap_updates(own, share)) for number, own in enumerate(by_cluster)
    )
    model = clusters[0].model if len(clusters) == 1 else step.combine(clusters)
    return replace(state, clusters=clusters, model=model, cost=step.profiler.cost())


class _Aggregation:
    def __init__(self, state: RunState, rule: Rule, settings: Document, blobs: Blobs) -> None:
        self._state, self._rule, self._settings, self._blobs = state, rule, settings, blobs
        self._shared = state.shared_weights()
        self.profiler = Profiler()

    def next_cluster(self, number: int, updates: Sequence[Update]) -> Cluster:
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

    def combine(self, clusters: Sequence[Cluster]) -> str:
        """Each cluster counts as one client, with its members' samples and their mean explanation."""
        state, updates = self._state, []
        samples = capped_samples(state, able_to_train(state))
        for number, cluster in enumerate(clusters):
            members = self._members(number)
            if reports := [state.trained[client] for client in members if client in state.trained]:
                updates.append(
                    Update(
                        str(number),
                        shared_part(state, cluster.model, self._blobs),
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
            shared_part(state, model, self._blobs),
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
            self.profiler.measuring(),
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

    def _whole(self, shared: Floats) -> Tensor:
        model = self._blobs.weights(self._state.first_model, self._state.size)
        model[self._shared] = shared
        return model
