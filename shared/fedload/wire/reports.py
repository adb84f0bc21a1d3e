"""All that a client sends, apart from the weights that it has trained."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from fedload.basics import DAY, Document, Period, Role
from fedload.evaluation.metrics import Metrics
from fedload.wire.traffic import Kind

Name: TypeAlias = Annotated[str, Field(max_length=200)]
Amount: TypeAlias = Annotated[int, Field(ge=0, lt=2**40)]
Vector: TypeAlias = Annotated[tuple[float, ...], Field(max_length=200)]
Time: TypeAlias = Annotated[int, Field(gt=-(2**33), lt=2**33)]


class Registration(Document):
    role: Role
    version: Name
    data: Name  # a hash of the client's files


class Description(Document):
    kind: Literal["describe"] = "describe"
    data: Name
    unit: Name
    timezone: Name
    step: Annotated[int, Field(gt=0, le=DAY)]
    start: Time
    end: Time
    columns: Annotated[tuple[Name, ...], Field(max_length=1000)]  # besides the target
    known_ahead: Annotated[tuple[Name, ...], Field(max_length=1000)] = ()


class Surveyed(Document):
    kind: Literal["survey"] = "survey"
    train: Amount
    validation: Amount
    test: Amount
    moments: tuple[Vector, ...] | None = None  # cross-products of the features and the output
    summary: Vector | None = None  # of the training period, for clustering


class Trained(Document):
    kind: Literal["train"] = "train"
    loss: float  # the mean over the last epoch
    importance: Vector | None = None  # each feature's share of the Shapley values
    shap_seconds: float | None = None
    r2: float | None = None


class Evaluated(Document):
    kind: Literal["evaluate"] = "evaluate"
    metrics: Metrics


class Finished(Document):
    kind: Literal["finish"] = "finish"
    scores: dict[Period, dict[Name, Metrics]]  # by period and method
    importance: Vector | None = None
    csv_bytes: Amount
    compressed_bytes: Amount


class Failure(Document):
    kind: Literal["failure"] = "failure"
    message: Annotated[str, Field(max_length=1000)]


Result: TypeAlias = Annotated[
    Description | Surveyed | Trained | Evaluated | Finished | Failure, Field(discriminator="kind")
]


class Report(Document):
    """A task's result, and the client's count of its bytes since its last report."""

    result: Result
    traffic: tuple[tuple[Amount, Kind, Amount, Amount], ...]  # round, kind, up, down
