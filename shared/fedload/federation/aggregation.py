"""A round's changes become each cluster's next model, and those become the global model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import fmean
from typing import TypeAlias

import numpy as np

from fedload.basics import Document, Floats, Tensor
from fedload.errors import FedloadError
from fedload.federation.blobs import Blobs, StoredVectors
from fedload.federation.capping import capped_samples
from fedload.federation.profiling import Profiler
from fedload.federation.publishing import publish
from fedload.federation.rules.base import Round, Rule, State, SummedRound, Update
from fedload.federation.state import Cluster, Run, TrainingState
from fedload.hashing import random_stream
from fedload.protocol.buffers import is_sound
from fedload.protocol.own_values import checked_arrays, checked_numbers
from fedload.protocol.results import Trained
from fedload.updates.pipeline import Change
from fedload.user_code import user_code_errors

# This decodes a client's update against the shared weights that the client was sent.
ReadChange: TypeAlias = Callable[[str, Tensor], Change]


class Aggregator:
    """Aggregates one round's updates."""

    def __init__(self, run: Run, rule: Rule, settings: Document, blobs: Blobs) -> None:
        self._run, self._rule, self._settings, self._blobs = run, rule, settings, blobs
        self._is_shared = run.shared_weights()
        sizes = (layer.size for layer in run.setup.layers if self._is_shared[layer.start])
        self._layers = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self._distinctness = np.array(run.setup.distinctness)
        self._profiler = Profiler()
        self._logged: dict[str, float] = {}
        self._statistics = run.shared_statistics()

    def aggregate(self, results: Mapping[str, Trained], read_change: ReadChange) -> TrainingState:
        """The results are in client order, so that every sum gives the same bits every time."""
        run, clusters = self._run, list(self._run.training.clusters)
        for number, cluster in enumerate(clusters):
            if members := [client for client in results if (run.clients[client].cluster or 0) == number]:
                samples = capped_samples(run, members, peers=len(results))
                round = self._collect(number, samples, results, read_change)
                clusters[number] = self._next_cluster(cluster, *self._apply_rule(round, number))
        model = clusters[0].model if len(clusters) == 1 else self._combine(clusters)
        cost = self._profiler.cost()
        return replace(
            run.training,
            cohort=tuple(results),
            clusters=tuple(clusters),
            model=model,
            cost=cost,
            logged=self._logged or None,
        )

    def aggregate_sum(self, clients: tuple[str, ...], mean_change: Floats, extra: Floats) -> TrainingState:
        """Applies the rule to changes that were added up elsewhere. The fleet must be one cluster."""
        run, [cluster] = self._run, self._run.training.clusters
        model = self._shared_part(cluster.model).astype(np.float64)
        state, fleet_size = (
            StoredVectors(cluster.rule_state, self._blobs),
            run.clients.rosters.cluster_sizes[0],
        )
        round = SummedRound(
            run.round, model, mean_change, extra, len(clients), state, self._layers, fleet_size
        )
        cluster = self._next_cluster(cluster, *self._apply_rule(round))
        cost = self._profiler.cost()
        return replace(
            run.training,
            cohort=clients,
            clusters=(cluster,),
            model=cluster.model,
            cost=cost,
            logged=self._logged or None,
        )

    def _collect(
        self, number: int, samples: Mapping[str, int], results: Mapping[str, Trained], read_change: ReadChange
    ) -> Round | SummedRound:
        """Reads one cluster's updates. If the rule needs only their sum, they are read one at a time."""
        run, cluster = self._run, self._run.training.clusters[number]
        start = self._shared_part(cluster.model)
        model, state = start.astype(np.float64), StoredVectors(cluster.rule_state, self._blobs)
        fleet_size = run.clients.rosters.cluster_sizes[number]
        changes = ((client, read_change(client, start)) for client in samples)
        if self._rule.needs_single_updates:
            ages = run.training.staleness or {}
            updates = [
                _update(client, change, samples[client], results[client], ages.get(client, 0))
                for client, change in changes
            ]
            return Round(run.round, model, updates, state, self._layers, fleet_size, self._distinctness)
        mean, extra = np.zeros(len(model)), np.zeros(run.setup.extra_values)
        total = float(sum(samples.values()))
        for client, change in changes:
            with self._profiler.measuring(held_bytes=mean.nbytes):
                mean += samples[client] / total * (change.end - model)
                extra += change.extra
        return SummedRound(run.round, model, mean, extra, len(samples), state, self._layers, fleet_size)

    def _next_cluster(self, cluster: Cluster, model: Floats, changed: State) -> Cluster:
        stored = {name: self._blobs.add_vector(values) for name, values in changed.items()}
        published = publish(self._run.experiment.codecs, self._whole(model), cluster, self._blobs)
        return Cluster(
            model=published.model,
            patches=published.patches,
            since=cluster.since,
            rule_state=cluster.rule_state | stored,
        )

    def _combine(self, clusters: Sequence[Cluster]) -> str:
        """Makes the global model from the clusters' models.

        Each cluster counts as one client, with its members' total samples and mean feature importances.
        """
        run, updates = self._run, []
        samples = capped_samples(run, run.clients.rosters.able_to_train)
        for number, cluster in enumerate(clusters):
            members = [client for client in samples if run.clients[client].cluster == number]
            if results := [result for client in members if (result := run.clients[client].trained)]:
                updates.append(
                    Update(
                        str(number),
                        self._shared_part(cluster.model).astype(np.float64),
                        sum(samples[client] for client in members),
                        importance=np.mean([result.importance or () for result in results], axis=0),
                        r2=fmean(result.r2 or 0 for result in results),
                    )
                )
        model = self._shared_part(run.training.model).astype(np.float64)
        round = Round(run.round, model, updates, {}, self._layers, len(clusters), self._distinctness)
        combined = self._apply_rule(round)[0] if self._rule.needs_importance else model + round.mean_change()
        return self._blobs.add_vector(self._whole(combined))

    def _apply_rule(self, round: Round | SummedRound, cluster: int = 0) -> tuple[Floats, State]:
        experiment = self._run.experiment
        name = experiment.aggregation.rule
        round = replace(round, random=random_stream(experiment.seed, "rule", round.number, str(cluster)))
        # A rule's step, with its momentum, suits trained weights. Statistics take the plain mean instead.
        mean = (round.model + round.change)[self._statistics] if isinstance(round, SummedRound) else None
        # NumPy's warnings are off, since the checks below name the cause.
        with user_code_errors(name), self._profiler.measuring(), np.errstate(all="ignore"):
            result = self._rule.aggregate(round, self._settings)
        model, changed = checked_step(name, result, len(round.model))
        if mean is not None:
            model[self._statistics] = mean
        suffix = f"_cluster_{cluster}" * experiment.clustering.enabled
        self._logged |= {
            key + suffix: value for key, value in checked_numbers(round.logged, f"The rule {name}").items()
        }
        if not is_sound(model):
            raise FedloadError(f"The model diverged in round {round.number}, and the one before is kept.")
        return model, changed

    def _shared_part(self, model: str) -> Tensor:
        return self._blobs.weights(model, self._run.setup.size)[self._is_shared]

    def _whole(self, shared: Floats) -> Tensor:
        model = self._blobs.weights(self._run.setup.first_model, self._run.setup.size)
        model[self._is_shared] = shared
        return model


def checked_step(rule: str, result: object, size: int) -> tuple[Floats, State]:
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
        raise FedloadError(
            f"The rule {rule} must return a pair: the model, and a dict of its state's changes."
        )
    model, changed = result[0], checked_arrays(result[1], f"The state of the rule {rule}")
    if nested := [name for name, values in changed.items() if values.ndim > 1]:
        raise FedloadError(
            f"The state of the rule {rule} holds only flat arrays, and {nested[0]!r} is not flat."
        )
    with np.errstate(over="ignore"):
        is_whole = (
            isinstance(model, np.ndarray)
            and model.shape == (size,)
            and all(
                np.isfinite(np.asarray(values, np.float32)).all() for values in (model, *changed.values())
            )
        )
    if not is_whole:
        raise FedloadError(
            f"The rule {rule} gave a model or a state that is not finite, or of another length."
        )
    return model.copy(), changed


def _update(client: str, change: Change, samples: int, result: Trained, staleness: int) -> Update:
    importance = np.array(result.importance or ())
    return Update(
        client,
        change.end,
        samples,
        change.extra,
        importance,
        result.r2 or 0,
        result.loss,
        result.metrics or {},
        staleness,
    )
