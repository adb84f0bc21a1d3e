"""What passes between the server and the operator, who submits and follows runs."""

import base64
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from fedload.basics import Document, Role
from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.protocol.message import Kind
from fedload.protocol.plan import Recipe
from fedload.protocol.results import Registration
from fedload.protocol.round_log import RoundLog
from fedload.user_code import Traceback

MAX_NAMED = 2000  # A progress report names at most this many clients, so that it stays small.
Artifact: TypeAlias = Literal["plan", "model"]
# A stopped run can resume, and a canceled one cannot.
Status: TypeAlias = Literal["queued", "running", "complete", "stopped", "canceled"]


class Origin(Document):
    """What tells a run apart for a reader. It has no effect on the run."""

    preset: Annotated[str, Field(max_length=200)] | None = None  # a preset, or the name of an experiment file
    folder: Annotated[str, Field(max_length=200)] | None = None


class Submission(Origin):
    # A submission with an id is safe to send twice, since the server starts only one run for it.
    id: Annotated[str, Field(pattern="^[0-9a-f]{8}$")] | None = None
    experiment: Experiment
    data: dict[str, str] = {}  # the hash that each client's data must have, if any
    first_model: str | None = None  # weights to start from, as on the wire, in base64
    first_recipe: Recipe | None = None  # from those weights' plan, so that the server can check that they fit

    def first_weights(self) -> bytes:
        """The bytes are empty if the run starts from an untrained model."""
        if self.experiment.model.start_from and not self.first_model:
            raise FedloadError(
                "The server reads no run folder: send model.start_from's weights as first_model."
            )
        try:
            return base64.b64decode(self.first_model or "", validate=True)
        except ValueError:
            raise FedloadError("first_model is not base64.") from None


class EnrolledClient(Document):
    role: Role
    registration: Registration | None = None


class Fleet(Document):
    server_version: str
    user_files: dict[str, str] = {}  # the hash of each file that the operator supplied
    clients: dict[str, EnrolledClient]


class RunHeader(Origin):
    id: str
    status: Status
    error: str | None = None
    can_resume: bool = True  # false if a stopped run would only stop again, for the same cause
    submitted: str
    traceback: Traceback | None = None  # if an exception in the operator's own code stopped it on the server

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class RunList(Document):
    runs: tuple[RunHeader, ...]


class Presence(Document):
    name: str
    role: Role
    state: Literal["not connected", "idle", "working", "offline", "left out"]  # `offline` is past a deadline
    is_connected: bool
    seconds_silent: int | None = None  # since its last request, if it has sent one since the server started
    reason: str | None = None  # why it is left out of the run under way


class Overview(Document):
    clients: tuple[Presence, ...]
    runs: tuple[RunHeader, ...]
    headlines: dict[str, str]  # the verdict's headline for each of the latest complete runs
    is_pilot: bool
    schedule: str | None = None  # the id of the active schedule, or else of the last one
    timezone: str | None = None  # that schedule's zone


class Verdict(Document):
    headline: str
    text: str
    is_bad: bool = False


class LivePage(Document):
    path: str


class Progress(Document):
    run: RunHeader
    revision: int  # changes whenever anything else here does
    queued_behind: str | None = None
    # This says what is wrong with the server, usually its disk. The run goes on once that is fixed.
    trouble: str | None = None
    # These are notices: what a user's model asks for and the run does not do, and the size of any noise.
    ignored: tuple[str, ...] = ()
    stage: str = ""
    round: int = 0
    planned_rounds: int = 0
    tasks: int = 0
    waiting: int = 0  # how many of those tasks are open
    waiting_for: tuple[str, ...] = ()  # their clients, up to MAX_NAMED of them
    seconds_left: int = 0  # until the last deadline of those clients
    left_out: dict[str, str] = {}  # why each of these clients takes no further part
    verdict: Verdict | None = None  # once the run is complete
    rounds: tuple[RoundLog, ...] = ()  # the rounds after the one that the operator named


class TrafficRow(Document):
    client: str
    round: int
    kind: Kind
    bytes_up: int
    bytes_down: int
    seconds: float
