"""A round's first step. The cohort trains the model, and the server aggregates the updates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.federation.aggregation import Aggregator, ReadChange
from fedload.federation.attendance import DROPPED_OUT
from fedload.federation.clusters import form_clusters
from fedload.federation.faults import dropouts
from fedload.federation.features import check_importance
from fedload.federation.phases.base import Closed, ModelFields, RoundPhase, model_fields
from fedload.federation.resources import Resources
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import BROADCAST
from fedload.federation.selections import select_cohort
from fedload.federation.state import Run
from fedload.hashing import random_stream
from fedload.protocol.buffers import MAX_WEIGHT, is_sound
from fedload.protocol.results import Trained
from fedload.protocol.tasks import SHORT_HASH, Task, TaskHeader, Train
from fedload.updates.pipeline import Change, decode_change


@dataclass(frozen=True)
class TrainPhase(RoundPhase[Trained]):
    name = "train"

    cohort: tuple[str, ...]  # the clients that were drawn, minus the simulated dropouts

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        if run.experiment.clustering.is_due(run.round):
            run = form_clusters(run, resources.blobs)
        run, cohort = start_training(run, resources)
        return run, cls(cohort)

    def participants(self, run: Run) -> Sequence[str]:
        return self.cohort

    def task(self, run: Run, client: str, header: TaskHeader) -> Train:
        return Train(**header, **train_fields(run, client))

    def check(self, run: Run, client: str, result: Trained, update: bytes) -> None:
        check_importance(run.setup.layout, result.importance, required=run.setup.needs_importance)
        most = run.setup.layout.max_samples("train")
        if not (run.clients[client].is_sampled or 0 < (result.samples or 0) <= most):
            raise FedloadError(f"It must give its count of samples, from 1 to {most:,}.")
        # The update is decoded against zeros, so if it is sent as a difference, the limit applies to that.
        zeros = np.zeros(run.shared_weights().sum(), np.float32)
        change = decode_change(update, zeros, run.experiment.codecs, run.setup.extra_values)
        if not (is_sound(change.end) and is_sound(change.extra)):
            raise FedloadError(f"The update has a weight beyond ±{MAX_WEIGHT:g}. Lower the learning rate.")

    def close(
        self, run: Run, results: Mapping[str, Trained], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        return Closed(aggregate(run, results, partial(read_change, run, resources), resources))

    def delay(self, run: Run, client: str) -> float:
        return run.experiment.faults.delay if run.clients[client].is_slow else 0

    def title(self, run: Run) -> str:
        return f"train task of round {run.round}"


def start_training(run: Run, resources: Resources, busy: Collection[str] = ()) -> tuple[Run, tuple[str, ...]]:
    """Selects the clients that start to train, and notes those that the experiment makes drop out."""
    drawn = select_cohort(run, resources.user_files, busy)
    dropped = dict.fromkeys(dropouts(drawn, run.experiment, run.round), DROPPED_OUT)
    run = replace(run, training=replace(run.training, absent=dropped | run.training.absent))
    return run, tuple(client for client in drawn if client not in dropped)


def read_change(run: Run, resources: Resources, client: str, start: Tensor) -> Change:
    experiment, body, fault = run.experiment, resources.read_update(client), None
    if run.clients[client].is_faulty:
        fault = experiment.faults, random_stream(experiment.seed, "noise", run.round, client)
    return decode_change(body, start, experiment.codecs, run.setup.extra_values, fault)


def aggregate(run: Run, results: Mapping[str, Trained], read: ReadChange, resources: Resources) -> Run:
    rows = {
        name: replace(
            run.clients[name], trained=each, last_round=run.round, seconds=resources.seconds.get(name)
        )
        for name, each in results.items()
    }
    run = run.with_rows(rows)
    rule, settings = find_rule(*run.experiment.aggregation.chosen, resources.user_files)
    return replace(run, training=Aggregator(run, rule, settings, resources.blobs).aggregate(results, read))


class TrainFields(ModelFields):
    broadcast: str | None
    unit: str | None


def train_fields(run: Run, client: str) -> TrainFields:
    broadcast = run.cluster(client).rule_state.get(BROADCAST)
    return TrainFields(
        **model_fields(run, client),
        broadcast=broadcast and broadcast[:SHORT_HASH],
        unit=None if run.clients[client].is_sampled else run.setup.unit,
    )
