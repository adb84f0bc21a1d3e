"""What summary.json holds. docs/runs.md describes each field."""

from operator import not_
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from fedload.basics import Document, Period, Role
from fedload.federation.state import Comparison
from fedload.protocol.message import Kind
from fedload.protocol.round_log import Cost, Timing

FORMAT = 2


class ServerAccess(Document):
    """How to reach a pilot's server. A run folder records this, so it has the token's path, not the token."""

    url: str
    token_file: Path
    authority: Path | None = None


class Identity(Document):
    """The fields that are fixed when a run starts."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT
    id: str
    backend: str
    inputs_sha256: str | None = None  # A run that was collected from a testbed has none.
    server: ServerAccess | None = None
    ignored: tuple[str, ...] = ()  # Each sentence names a setting that has no effect. Format 1 lacks it.


class UnfinishedSummary(Identity):
    status: Literal["running", "stopped", "canceled"] = "running"
    error: str | None = None
    can_resume: bool | None = None  # Only a stopped run has this field, and format 1 lacks it.


class Periods(Document):
    """When each period starts, and when the last one ends, as UTC stamps."""

    train: str
    validation: str
    test: str
    end: str


class ByteTotals(Document):
    up: int
    down: int
    total: int


class ByteComparison(Document):
    """The same bytes, as the server counted them and as the clients did."""

    server: int
    clients: int


class Privacy(Document):
    masking: bool = False
    epsilon: float = 0  # the most that any home spent, or 0 if the run had no noise
    delta: float = 0
    repeatable: bool = False  # whether the noise came from the run's seed, which voids the guarantee
    is_generated: bool = Field(False, exclude_if=not_)  # whether each home stands behind many clients

    @property
    def holder(self) -> str:
        """Whom the epsilon and the smallest group count."""
        return "generated client" if self.is_generated else "home"


class Sample(Document):
    """How the clients in `roles` relate to the whole fleet, if they are only a sample of it."""

    fleet: int  # how many clients it has
    is_generated: bool
    others: dict[str, str]  # each other client that was drawn for a round, with its data hash if it trained


class CompleteSummary(Identity):
    status: Literal["complete"] = "complete"
    versions: dict[str, str]
    rounds: int
    stopped_at: Literal["target_rmse", "patience", "round_limit"]
    model_sha256: str
    is_estimate: bool
    clusters: dict[str, int]
    aggregation: Cost
    seconds: Timing
    privacy: Privacy = Privacy()  # Format 1 lacks it.
    # Only a masked pilot has this field. It holds the sums that `evaluation/fleet.py` lists, or none.
    fleet_sums: dict[str, float] | None = None
    comparison: Comparison | None = None  # Only a retraining has this field.
    sample: Sample | None = None
    weights: int
    unit: str
    data_hashes: dict[str, str]
    roles: dict[str, Role]
    left_out: dict[str, str]
    beyond_span: tuple[str, ...] = ()  # Format 1 lacks this field and the next.
    implausible: dict[str, int] = {}
    absences: dict[str, int]
    faults: dict[str, tuple[str, ...]]
    periods: Periods
    sat_out: dict[Period, tuple[str, ...]]
    headers_counted: bool
    bytes: ByteTotals
    bytes_by_kind: dict[Kind, int]
    bytes_compared: ByteComparison
    # These have an entry for each way to upload the readings instead: `csv` and `compressed`.
    centralized_bytes: dict[str, int]
    network_gain: dict[str, float]
    one_round_gain: dict[str, float]
    break_even_round: dict[str, int]
    break_even_is_projected: dict[str, bool]

    @property
    def participants(self) -> list[str]:
        """The clients that were scored, and any outside the sample that were drawn for a round."""
        return [*self.roles, *(self.sample.others if self.sample else ())]

    @property
    def training_clients(self) -> dict[str, str]:
        """The data hash of each client whose readings the model may have learned from."""
        hashes = {id: self.data_hashes.get(id, "") for id, role in self.roles.items() if role == "train"}
        return hashes | (self.sample.others if self.sample else {})

    @property
    def has_test(self) -> bool:
        return self.periods.test < self.periods.end

    @property
    def has_client_scores(self) -> bool:
        """Whether the run has each client's test errors. A masked pilot has only the fleet's."""
        return self.has_test and self.fleet_sums is None


SUMMARY: TypeAdapter[UnfinishedSummary | CompleteSummary] = TypeAdapter(
    Annotated[UnfinishedSummary | CompleteSummary, Field(discriminator="status")]
)
