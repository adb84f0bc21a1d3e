"""What the server asks of a client."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from fedload.basics import Document
from fedload.hashing import sha256
from fedload.series.layout import Layout

Blob: TypeAlias = Literal["plan", "model", "broadcast", "global_model"]
SHORT_HASH = 16  # digits: they name a download and check it, and the whole hash would only cost bytes


def short_hash(content: bytes) -> str:
    return sha256(content)[:SHORT_HASH]


def kind_of(blob: Blob) -> Literal["plan", "model"]:
    """Its route, and what its bytes are charged as."""
    return "plan" if blob == "plan" else "model"


class BaseTask(Document):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{8}-[0-9]+$")]  # the run, and its step
    round: int  # 0 while the run opens, and one past the last round while it closes

    @property
    def run(self) -> str:
        return self.id.partition("-")[0]

    @property
    def step(self) -> int:
        return int(self.id.partition("-")[2])

    def downloads(self) -> dict[Blob, str]:
        """The hash of each thing that the task needs."""
        return {}


class Describe(BaseTask):
    """Say which columns and which span you have."""

    kind: Literal["describe"] = "describe"


class Survey(BaseTask):
    """Count your samples in each period, and perhaps summarize the training period."""

    kind: Literal["survey"] = "survey"
    layout: Layout
    summary: bool


class ModelTask(BaseTask):
    """The fields of every task that works on a model."""

    plan: str
    model: str  # the model of the client's cluster, which may be the whole fleet
    since: int | None = None  # the round in which its cluster was formed, if not the first
    after: int | None = None  # the last step at which the server accepted this client's work on a model

    def downloads(self) -> dict[Blob, str]:
        return {"plan": self.plan, "model": self.model}


class Train(ModelTask):
    """Train the model, and send the update."""

    kind: Literal["train"] = "train"
    broadcast: str | None = None  # the values that the rule sends to its client half

    def downloads(self) -> dict[Blob, str]:
        return super().downloads() | ({"broadcast": self.broadcast} if self.broadcast else {})


class Evaluate(ModelTask):
    """Measure the model's error on the validation period."""

    kind: Literal["evaluate"] = "evaluate"


class Finish(ModelTask):
    """Personalize the model, and score every method."""

    kind: Literal["finish"] = "finish"
    global_model: str | None = None  # Only a run with clusters has one beside `model`.

    def downloads(self) -> dict[Blob, str]:
        return super().downloads() | ({"global_model": self.global_model} if self.global_model else {})


Task: TypeAlias = Describe | Survey | Train | Evaluate | Finish
AnyTask: TypeAlias = Annotated[Task, Field(discriminator="kind")]
TASK: TypeAdapter[Task] = TypeAdapter(AnyTask)
