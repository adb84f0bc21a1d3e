"""What passes between the server and the operator, who submits and follows runs."""

import json
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from fedload.basics import Document, Role
from fedload.experiment.schema import Experiment
from fedload.federation.attendance import describe_absences
from fedload.federation.state import Cost, RunState
from fedload.protocol.results import Registration
from fedload.transport.traffic import Kind

Artifact: TypeAlias = Literal["plan", "model"]
Status: TypeAlias = Literal[
    "queued", "running", "complete", "stopped", "canceled"
]  # a stopped run can resume


class Submission(Document):
    id: Annotated[str, Field(pattern="^[0-9a-f]{8}$")] | None = None  # with one, it is safe to send twice
    experiment: Experiment
    data: dict[str, str] = {}  # the hash that each client's data must have, if any
    first_model: str | None = None  # weights to start from, as on the wire, in base64


class Member(Document):
    role: Role
    registration: Registration | None = None


class Fleet(Document):
    server_version: str
    user_files: dict[str, str] = {}  # the hash of each that the operator supplied
    clients: dict[str, Member]


class Timing(Document):
    """Seconds, which add up to the round's length. `sim` gives each client a machine of its own."""

    computing: float
    transfer: float
    waiting: float

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds:.2f} s" for name, seconds in self)


class ClientRound(Document):
    """One client's part in a round."""

    samples: int | None = None
    loss: float | None = None
    rmse: float | None = None
    cluster: int | None = None
    shap_seconds: float | None = None
    timing: Timing | None = None
    bytes_up: int
    bytes_down: int


class RoundLog(Document):
    """A line of `rounds.jsonl`."""

    round: int
    clients: tuple[str, ...]  # those that trained
    absent: dict[str, str] = {}  # why each of the others that were asked is missing
    rmse: float | None = None  # if any client evaluated it
    unit: str
    bytes_up: int
    bytes_down: int
    seconds: float
    timing: Timing | None = None  # the mean over the clients whose work counted
    aggregation: Cost | None
    model_sha256: str
    by_client: dict[str, ClientRound]

    def __str__(self) -> str:
        error = "not evaluated" if self.rmse is None else f"RMSE {self.rmse:.4f} {self.unit}"
        return (
            f"round {self.round:>2}  {len(self.clients)} clients  {error}  "
            f"up {format_bytes(self.bytes_up)}  down {format_bytes(self.bytes_down)}  "
            f"{self.seconds:.1f} s  {describe_absences(self.absent)}"
        ).rstrip()

    def encode(self) -> bytes:
        """`rmse` is always there, if only as null."""
        return json.dumps({"round": 0, "rmse": None} | json.loads(super().encode())).encode()


class RunHeader(Document):
    id: str
    status: Status
    error: str | None = None
    can_resume: bool = True  # false if a stopped run would only stop again, for the same cause
    submitted: str

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class RunList(Document):
    runs: tuple[RunHeader, ...]


class Presence(Document):
    name: str
    role: Role
    state: Literal["not connected", "idle", "working", "offline", "left out"]


class Overview(Document):
    clients: tuple[Presence, ...]
    runs: tuple[RunHeader, ...]


class LivePage(Document):
    path: str


class Progress(Document):
    run: RunHeader
    revision: int  # changes whenever anything else here does
    queued_behind: str | None = None
    trouble: str | None = None  # with the server's disk. The run goes on by itself once that is mended
    ignored: tuple[str, ...] = ()  # what a user's model asks for and the run does not do
    stage: str = ""
    round: int = 0
    tasks: int = 0
    waiting_for: tuple[str, ...] = ()
    rounds: tuple[RoundLog, ...] = ()  # those after the one that the operator named


class TrafficRow(Document):
    client: str
    round: int
    kind: Kind
    bytes_up: int
    bytes_down: int
    seconds: float


class RunRecord(Document):
    run: RunHeader
    state: RunState
    rounds: tuple[RoundLog, ...]
    traffic: tuple[TrafficRow, ...]
    reported: dict[str, int]  # each client's own count of its bytes, as of its last report


def format_bytes(count: float) -> str:
    for unit, size in ("GB", 1e9), ("MB", 1e6):
        if count >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count / 1e3:.1f} kB" if count >= 1e3 else f"{count:.0f} B"
