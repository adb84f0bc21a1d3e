"""What a phase is: one kind of step, with the state that it needs while it is open.

A phase is a frozen dataclass, and its fields are stored with the run. Its methods change nothing in place,
and reach outside only through `Resources`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypedDict, TypeVar

from pydantic import ConfigDict, with_config

from fedload.federation.attendance import quorum_of
from fedload.federation.resources import Resources
from fedload.federation.state import BaseRun, RoundEnd, Run
from fedload.protocol.results import Result
from fedload.protocol.tasks import SHORT_HASH, Task, TaskHeader

RunT = TypeVar("RunT", bound=BaseRun)
ResultT = TypeVar("ResultT", bound=Result)


class Tally(NamedTuple):
    """The progress of an open step."""

    results: int  # the number of results, not counting failures
    has_quorum: bool
    awaits_any: bool  # whether some client can still answer in time
    awaits_online: bool  # like `awaits_any`, but ignoring clients that missed their last deadline


class Closed(NamedTuple):
    run: BaseRun
    next_phase: "AnyPhase | None" = None  # If this is None, the order in `phases/__init__.py` decides.
    round_end: RoundEnd | None = None


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
class Phase(ABC, Generic[RunT, ResultT]):
    name: ClassVar[str]
    rereads_data: ClassVar[bool] = False  # whether clients read their files anew for the task
    waits_for_offline: ClassVar[bool] = False  # whether to wait for a client that missed its last deadline
    # Set this if `is_due` may close a step while clients are still at work. If the next step has the same
    # phase, their tasks stay open until their own deadlines.
    closes_early: ClassVar[bool] = False

    @abstractmethod
    def participants(self, run: RunT) -> Sequence[str]:
        """The clients that get a task, in client order."""

    @abstractmethod
    def task(self, run: RunT, client: str, header: TaskHeader) -> Task: ...

    @abstractmethod
    def check(self, run: RunT, client: str, result: ResultT, update: bytes) -> None:
        """Raises FedloadError for a result that does not fit the run."""

    @abstractmethod
    def close(
        self, run: RunT, results: Mapping[str, ResultT], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        """Makes the next state from the accepted results, which are in client order, and their tasks."""

    def counts(self, task: Task) -> bool:
        """Whether the step waits for this task, and counts it in its tally and quorum."""
        return True

    def is_full(self, tally: Tally) -> bool:
        """Whether any further result must wait for the next step."""
        return False

    def holds_logs_from(self) -> float:
        """The first round whose line in the log must wait, since its model is still being evaluated."""
        return math.inf

    def is_due(self, tally: Tally) -> bool:
        """Whether the step should close now."""
        can_do_without_offline = tally.has_quorum and not self.waits_for_offline
        return not (tally.awaits_online if can_do_without_offline else tally.awaits_any)

    def quorum(self, run: RunT, asked: Collection[str]) -> int:
        """How many of the clients that were asked must give a result.

        Clients that the experiment delays past the deadline do not count against the quorum.
        """
        deadline = run.experiment.training.deadline
        return quorum_of(run, sum(self.delay(run, client) < deadline for client in asked))

    def record_attendance(self, run: RunT, present: Mapping[str, Task], absent: dict[str, str]) -> RunT:
        """By default, a client that misses the step is left out of the run."""
        return run.leaving_out(absent)

    def delay(self, run: RunT, client: str) -> float:
        """For how many seconds the experiment delays this client's result."""
        return 0

    def blobs(self) -> set[str]:
        """The hashes in the phase's own fields, which must stay available."""
        return set()

    def title(self, run: RunT) -> str:
        """How a message names the step."""
        return f"{self.name} task"


AnyPhase: TypeAlias = Phase[Any, Any]


@dataclass(frozen=True)
class OpenedPhase(Phase[Run, ResultT]):
    """A phase after the opening, which needs nothing but the run to begin."""

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        return run, cls()


class RoundPhase(OpenedPhase[ResultT]):
    """A step of a round. A client that misses it is absent from that round alone."""

    def record_attendance(self, run: Run, present: Mapping[str, Task], absent: dict[str, str]) -> Run:
        rows = {name: replace(run.clients[name], accepted=task.number) for name, task in present.items()}
        training = replace(run.training, absent=absent | run.training.absent)
        return replace(run.with_rows(rows), training=training)


class ModelFields(TypedDict):
    plan: str
    model: str
    since: int | None


def model_fields(run: Run, client: str) -> ModelFields:
    """The fields that `ModelTask` adds to a task."""
    cluster = run.cluster(client)
    return ModelFields(
        plan=run.setup.plan[:SHORT_HASH], model=cluster.model[:SHORT_HASH], since=cluster.since
    )
