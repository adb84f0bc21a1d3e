"""All that a client sends, apart from the weights that it has trained. docs/security.md lists it."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, SerializeAsAny, create_model, field_validator

from fedload.basics import DAY, Document, Period, Role
from fedload.errors import FedloadError
from fedload.evaluation.metrics import BAND_METRICS, COUNTS, METRICS, Metrics
from fedload.series.readings import FeederName

MAX_AMOUNT = 2**40
MAX_NUMBER = 1e30  # This bound keeps squares and sums finite.
# Control characters are refused, since a client's text goes into logs and terminals.
_PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]*$"

Name: TypeAlias = Annotated[str, Field(max_length=200, pattern=_PRINTABLE)]
Word: TypeAlias = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,30}$")]
Number: TypeAlias = Annotated[float, Field(gt=-MAX_NUMBER, lt=MAX_NUMBER)]
Seconds: TypeAlias = Annotated[float, Field(ge=0, lt=1e7)]
Amount: TypeAlias = Annotated[int, Field(ge=0, lt=MAX_AMOUNT)]
Vector: TypeAlias = Annotated[tuple[Number, ...], Field(max_length=200)]
OwnMetrics: TypeAlias = Annotated[dict[Word, Number], Field(max_length=32)]
Time: TypeAlias = Annotated[int, Field(gt=-(2**33), lt=2**33)]


class InvalidResultError(FedloadError):
    """The server refuses a result for its content, and would refuse it again."""


class Registration(Document):
    version: Name
    data: Name  # a hash of the client's files
    timezone: Name | None = None  # A schedule takes its clock from the clients.
    # The client keeps a copy of older readings for each of these runs.
    snapshots: Annotated[tuple[Name, ...], Field(max_length=10)] | None = None
    packed: bool | None = None  # It wants each task as an `Envelope`, and not as JSON.


class Welcome(Document):
    """The server's answer: who the token says that the client is."""

    client: str
    role: Role


class Refusal(Document):
    """The server's answer to a request that it turns down."""

    error: str


class Result(Document):
    """What a client found out by doing a task."""

    kind: str


class MeterFacts(Document):
    """What a client says of its meter. None of it depends on the load."""

    unit: Name
    timezone: Name
    step: Annotated[int, Field(gt=0, le=DAY)]
    start: Time
    end: Time
    # A client gives the rest only for a feeder's sum.
    feeder: FeederName | None = None
    rating: Annotated[Number, Field(gt=0)] | None = None
    country: Name | None = None
    given_until: Time | None = None  # the end of the last sum that it has a record of

    def facts(self) -> "MeterFacts":
        """These fields alone, without those of a subclass."""
        return MeterFacts(**{name: getattr(self, name) for name in MeterFacts.model_fields})


class Forecasted(MeterFacts, Result):
    kind: Literal["forecast"] = "forecast"
    has_forecast: bool


class Description(MeterFacts, Result):
    kind: Literal["describe"] = "describe"
    data: Name
    columns: Annotated[tuple[Name, ...], Field(max_length=1000)]  # the columns other than the target
    known_ahead: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()


class Surveyed(Result):
    kind: Literal["survey"] = "survey"
    train: Amount
    validation: Amount
    test: Amount
    implausible: Amount | None = None  # how many of its readings it treats as missing, if any
    moments: tuple[Vector, ...] | None = None  # cross-products of the features and the output
    summary: Vector | None = None  # a summary of the training period, for clustering
    abstains: bool | None = None  # It claims no samples, since the run would pass its --max-epsilon.

    def without_counts(self) -> "Surveyed":
        """Says only whether the client has samples in each period."""
        train, validation, test = (min(count, 1) for count in (self.train, self.validation, self.test))
        return Surveyed(train=train, validation=validation, test=test, abstains=self.abstains)


class Trained(Result):
    kind: Literal["train"] = "train"
    loss: Number  # the mean over the last epoch
    importance: Vector | None = None  # each feature's share of the Shapley values
    shap_seconds: Seconds | None = None
    r2: Number | None = None
    metrics: OwnMetrics | None = None  # the numbers that a user's trainer returned
    samples: Amount | None = None  # Only a client that was not surveyed gives its count here.


class Evaluated(Result):
    kind: Literal["evaluate"] = "evaluate"
    rmse: Annotated[Number, Field(ge=0)] | None = None  # the validation RMSE, if any point can be scored


class Compared(Result):
    kind: Literal["compare"] = "compare"
    rmse_change: Number  # the new model's validation RMSE minus that of the one before


class Finished(Result):
    kind: Literal["finish"] = "finish"
    scores: dict[Period, dict[Word, dict[str, Number]]]  # by period and method
    importance: Vector | None = None
    csv_bytes: Annotated[Amount, Field(gt=0)]
    compressed_bytes: Annotated[Amount, Field(gt=0)]

    @field_validator("scores")
    @classmethod
    def _are_metrics(cls, scores: dict[Period, dict[str, Metrics]]) -> dict[Period, dict[str, Metrics]]:
        for metrics in (each for by_method in scores.values() for each in by_method.values()):
            if not set(metrics) <= {*METRICS, *BAND_METRICS, *COUNTS}:
                raise ValueError("names a metric that does not exist")
            if not all(
                0 <= metrics.get(name, 0) < MAX_AMOUNT and not metrics.get(name, 0) % 1 for name in COUNTS
            ):
                raise ValueError("has a count that is no whole number")
        return scores


class Done(Result):
    """The client has done the task, and keeps what it found."""

    kind: Literal["done"] = "done"


class Failure(Result):
    kind: Literal["failure"] = "failure"
    message: Annotated[str, Field(max_length=1000, pattern=_PRINTABLE)]

    is_lasting: bool = False  # whether the cause lies in the settings or the code, so a retry fails too

    @classmethod
    def saying(cls, message: str, *, is_lasting: bool = False) -> Self:
        printable = "".join(letter if letter.isprintable() else " " for letter in message[:1000])
        return cls(message=printable, is_lasting=is_lasting)


class TaskReport(Document):
    """A result as a client sends it. To parse one, use `report_type`."""

    result: SerializeAsAny[Result]
    seconds: Seconds = 0  # how long the work took
    bytes: tuple[Amount, Amount] = (0, 0)  # the client's own count of bytes up and down in this run


@cache
def report_type(*results: type[Result]) -> type[TaskReport]:
    """The type of a report that holds one of these results, or a failure."""
    result: Any = reduce(or_, [*results, Failure])
    return create_model("TaskReport", __base__=TaskReport, result=(result, Field(discriminator="kind")))
