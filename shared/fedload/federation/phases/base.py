"""What a phase is. Its methods change no state in place, and reach outside only through `Resources`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple, TypeAlias, TypedDict, TypeVar

from fedload.basics import Tensor
from fedload.federation.attendance import quorum_of
from fedload.federation.blobs import Blobs
from fedload.federation.state import RunState
from fedload.models.spec import Graphs, ModelSpec
from fedload.protocol.results import Result
from fedload.protocol.tasks import SHORT_HASH, Task
from fedload.user_code import UserFiles

Exporter: TypeAlias = Callable[[ModelSpec, int, UserFiles], tuple[Graphs, Tensor]]
ResultT = TypeVar("ResultT")


class Answer(NamedTuple):
    """What a client sent for a task: its result and, after training, its encoded weights."""

    result: Result
    update: bytes | None = None


class Resources(NamedTuple):
    """The stored vectors and those that this step adds, the model converter, and the user's own code."""

    blobs: Blobs
    export: Exporter
    user_files: UserFiles


class ClosedRound(NamedTuple):
    rmse: float | None  # None if no client evaluated the round's model.
    rmse_by_client: dict[str, float]
    absent: dict[str, str]


class Closed(NamedTuple):
    """The state after a step, and the round that the step ended, if any."""

    state: RunState
    closed_round: ClosedRound | None = None


class Phase(ABC):
    takes_updates: ClassVar[bool] = False  # whether weights come with each result
    rereads_data: ClassVar[bool] = False  # whether clients read their files anew for the task
    waits_for_offline: ClassVar[bool] = False  # whether to wait for a client that missed its last deadline

    def enter(self, state: RunState, resources: Resources) -> RunState:
        """Prepares the state, before any task of the step is named."""
        return state

    @abstractmethod
    def tasks(self, state: RunState) -> Mapping[str, Task]:
        """The step's task for each client that takes part, in client order."""

    @abstractmethod
    def check(self, state: RunState, client: str, answer: Answer) -> None:
        """Raises FedloadError for an answer that does not fit the run."""

    @abstractmethod
    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        """Makes the next state from the answers that count, which are in client order."""

    def quorum(self, state: RunState, asked: Collection[str]) -> int:
        """How many of the clients that were asked must give a result."""
        return quorum_of(state, len(asked))

    def record_attendance(
        self, state: RunState, present: Collection[str], absent: dict[str, str]
    ) -> RunState:
        """By default, a client that misses the step is left out of the run."""
        return replace(state, left_out=state.left_out | absent)

    def dropped_out(self, state: RunState) -> list[str]:
        """The clients that the experiment makes miss the step. They get no task."""
        return []

    def delayed(self, state: RunState) -> list[str]:
        """The clients whose results the experiment holds back."""
        return []

    def title(self, state: RunState) -> str:
        """How a message names the step."""
        return f"{state.stage} task"


class RoundPhase(Phase):
    """A step of a round. A client that misses it is absent from that round alone."""

    def record_attendance(
        self, state: RunState, present: Collection[str], absent: dict[str, str]
    ) -> RunState:
        accepted = state.accepted | dict.fromkeys(present, state.step)
        return replace(state, absent=absent | state.absent, accepted=accepted)


def results_of(answers: Mapping[str, Answer], kind: type[ResultT]) -> dict[str, ResultT]:
    return {client: result for client, (result, _) in answers.items() if isinstance(result, kind)}


class ModelTaskFields(TypedDict):
    id: str
    round: int
    plan: str
    model: str
    since: int | None
    after: int | None


def model_task_fields(state: RunState, client: str) -> ModelTaskFields:
    """The fields of `ModelTask`, which explains each."""
    cluster = state.cluster(client)
    return ModelTaskFields(
        id=state.task_id,
        round=state.round,
        plan=state.plan[:SHORT_HASH],
        model=cluster.model[:SHORT_HASH],
        since=cluster.since,
        after=state.accepted.get(client),
    )
