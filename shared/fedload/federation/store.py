"""The storage interface that the engine uses for one run. Each method is atomic."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from fedload.federation.phases.base import AnyPhase
from fedload.federation.state import BaseRun
from fedload.federation.step import TaskRow
from fedload.feeders.load import FeederLoad
from fedload.protocol.results import TaskReport
from fedload.protocol.round_log import ClientCosts, RoundLog
from fedload.user_code import Traceback

PAUSED = math.inf  # A task with this deadline gets a new one when its run resumes.


class Snapshot(NamedTuple):
    run: BaseRun
    phase: AnyPhase | None  # None once the run is complete
    rows: Sequence[TaskRow]  # in the order in which they were issued
    last_task: int  # the highest task number that was ever issued


class RunStore(Protocol):
    def load(self) -> Snapshot: ...

    def blob(self, hash: str) -> bytes:
        """A stored vector or plan, by its hash or its short hash."""

    def update(self, client: str) -> bytes:
        """The encoded weights that came with the client's result."""

    def feeder(self, name: str) -> FeederLoad | None: ...

    def feeder_names(self) -> Collection[str]: ...

    def round_costs(self, round: int) -> Mapping[str, ClientCosts]: ...

    def add_tasks(self, rows: Collection[TaskRow]) -> None:
        """A row takes the place of any that its client has."""

    def add_result(self, round: int, row: TaskRow, report: TaskReport, update: bytes | None) -> None: ...

    def commit(
        self,
        snapshot: Snapshot,
        blobs: Mapping[str, bytes],
        feeders: Collection[FeederLoad],
        logs: Sequence[RoundLog],
    ) -> None:
        """Stores the state after a step, and drops the blobs that neither the run nor a task names."""

    def stop(
        self, reason: str, *, can_resume: bool, keep_results: bool, traceback: Traceback | None = None
    ) -> None:
        """Stops the run at a step that could not close.

        With `keep_results`, the unanswered tasks stay too, and their deadlines become `PAUSED`.
        """
