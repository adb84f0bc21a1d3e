"""What the server asks of a client."""

from typing import Annotated, Literal, TypeAlias, get_args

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
    """Train the model, evaluate it on validation, or finish: personalize and score every method."""

    kind: Literal["train", "evaluate", "finish"]
    plan: str
    model: str  # of the client's cluster, which may be the whole fleet
    broadcast: str | None = None  # for the rule's client half
    since: int | None = None  # the round in which its cluster was formed, if not the first
    global_model: str | None = None  # where there are clusters
    after: int | None = None  # the last step at which the server accepted this client's work on a model

    def downloads(self) -> dict[Blob, str]:
        return {blob: hash for blob in get_args(Blob) if (hash := getattr(self, blob))}


Task: TypeAlias = Describe | Survey | ModelTask
AnyTask: TypeAlias = Annotated[Task, Field(discriminator="kind")]
TASK: TypeAdapter[Task] = TypeAdapter(AnyTask)
