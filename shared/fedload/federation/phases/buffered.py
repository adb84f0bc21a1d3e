"""Asynchronous rounds, after FedBuff (Nguyen et al., 2022).

A round is one step of the server, which it takes as soon as `training.buffer` updates have come. An update
that started from a model s rounds old counts as its change times (1 + s) ** -staleness_exponent. After the
step, new clients start in place of those that have finished, and the others work on.

The testing clients evaluate meanwhile, and no round waits for them. Once all have answered, they get the
model of the next step. So some rounds are not evaluated, and a line of the log waits for its errors.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

from fedload.basics import Tensor
from fedload.federation.attendance import quorum_of
from fedload.federation.own_methods import idle_evaluators
from fedload.federation.phases.base import Closed, RoundPhase, Tally, model_fields
from fedload.federation.phases.evaluate import end_round
from fedload.federation.phases.train import TrainPhase, aggregate, read_change, start_training
from fedload.federation.resources import Resources
from fedload.federation.round_log import with_errors
from fedload.federation.selections import select_cohort
from fedload.federation.state import Run
from fedload.protocol.results import Evaluated, Trained
from fedload.protocol.tasks import SHORT_HASH, Evaluate, Task, TaskHeader, Train
from fedload.updates.pipeline import Change

Reply: TypeAlias = Trained | Evaluated


@dataclass(frozen=True)
class Evaluation:
    """The testing clients' work on one round's model."""

    round: int
    model: str
    awaited: tuple[str, ...]
    errors: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BufferedPhase(RoundPhase[Reply]):
    name = "buffered"
    closes_early = True

    buffer: int
    training: tuple[str, ...]  # the clients that have a train task
    evaluation: Evaluation | None = None

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        run, cohort = _fill_places(run, resources)
        return run, cls(run.experiment.training.buffer, cohort)

    def participants(self, run: Run) -> Sequence[str]:
        return sorted([*self.training, *(self.evaluation.awaited if self.evaluation else ())])

    def task(self, run: Run, client: str, header: TaskHeader) -> Task:
        if not self.evaluation or run.clients[client].role == "train":
            return TrainPhase(()).task(run, client, header)
        header["round"], fields = self.evaluation.round, model_fields(run, client)
        fields["model"] = self.evaluation.model[:SHORT_HASH]
        return Evaluate(**header, **fields)

    def check(self, run: Run, client: str, result: Reply, update: bytes) -> None:
        if isinstance(result, Trained):
            TrainPhase(()).check(run, client, result, update)

    def counts(self, task: Task) -> bool:
        return isinstance(task, Train)

    def is_full(self, tally: Tally) -> bool:
        return tally.results >= self.buffer

    def is_due(self, tally: Tally) -> bool:
        return self.is_full(tally) or super().is_due(tally)

    def quorum(self, run: Run, asked: Collection[str]) -> int:
        return min(super().quorum(run, asked), quorum_of(run, self.buffer))

    def close(
        self, run: Run, results: Mapping[str, Reply], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        updates = {client: result for client, result in results.items() if isinstance(result, Trained)}
        run = apply_updates(run, updates, tasks, resources)
        idle = {*results, *run.training.absent}
        run, evaluation, reached_target = self._note_errors(run, results, idle)
        if reached_target or run.round == run.experiment.training.rounds:
            return Closed(run)  # The usual evaluation follows, and any tasks that are still open are dropped.
        if not evaluation and (evaluators := idle_evaluators(run)):
            evaluation = Evaluation(run.round, run.training.model, evaluators)
        ended = end_round(run, None, {}, all_answered=False)
        assert isinstance(ended.run, Run)
        busy = {client for client in self.training if client not in idle}
        run, started = _fill_places(ended.run, resources, busy)
        return Closed(
            run, BufferedPhase(self.buffer, tuple(sorted([*busy, *started])), evaluation), ended.round_end
        )

    def holds_logs_from(self) -> float:
        return self.evaluation.round if self.evaluation else math.inf

    def blobs(self) -> set[str]:
        return {self.evaluation.model} if self.evaluation else set()

    def delay(self, run: Run, client: str) -> float:
        return TrainPhase(()).delay(run, client)

    def title(self, run: Run) -> str:
        return TrainPhase(()).title(run)

    def _note_errors(
        self, run: Run, results: Mapping[str, Reply], idle: set[str]
    ) -> tuple[Run, Evaluation | None, bool]:
        """Also gives the evaluation if it goes on, and whether it has ended within `training.target_rmse`."""
        if not (evaluation := self.evaluation) or not run.training.held_logs:
            return run, None, False
        errors = evaluation.errors | {
            client: result.rmse
            for client, result in results.items()
            if isinstance(result, Evaluated) and result.rmse is not None
        }
        if awaited := tuple(client for client in evaluation.awaited if client not in idle):
            return run, replace(evaluation, awaited=awaited, errors=errors), False
        first, *later = run.training.held_logs
        first = with_errors(run, first, dict(sorted(errors.items())))
        target = run.experiment.training.target_rmse
        reached_target = (
            target > 0 and len(errors) == len(idle_evaluators(run)) and (first.rmse or 0) <= target
        )
        return replace(run, training=replace(run.training, held_logs=(first, *later))), None, reached_target


def _fill_places(run: Run, resources: Resources, busy: Collection[str] = ()) -> tuple[Run, tuple[str, ...]]:
    """Others start at once in place of clients that drop out, or the step could wait for a slow one."""
    run, started = start_training(run, resources, busy)
    if run.training.absent:
        started += tuple(select_cohort(run, resources.user_files, {*busy, *started}, run.training.absent))
    return run, tuple(sorted(started))


def apply_updates(
    run: Run, results: Mapping[str, Trained], tasks: Mapping[str, Task], resources: Resources
) -> Run:
    """The server's step. The rule sees each discounted change as if it had been made to the current model."""
    staleness = {client: run.round - tasks[client].round for client in results}
    is_shared, statistics = run.shared_weights(), run.shared_statistics()

    def read_discounted(client: str, current: Tensor) -> Change:
        if not staleness[client]:
            return read_change(run, resources, client, current)
        start = resources.blobs.weights(tasks[client].downloads()["model"], run.setup.size)[is_shared]
        change = read_change(run, resources, client, start.copy())
        discount = (1 + staleness[client]) ** -run.experiment.training.staleness_exponent
        # A statistic is an estimate and not a step, so the stale one is blended with the current one.
        start[statistics] = current[statistics]
        return Change(current, current + discount * (change.end - start), change.extra)

    run = replace(run, training=replace(run.training, staleness=staleness))
    return aggregate(run, results, read_discounted, resources)
