"""What the server asks of a client."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, TypeAlias, TypedDict

from pydantic import Field

from fedload.basics import Document
from fedload.experiment.schema import PrivacySettings
from fedload.hashing import sha256
from fedload.protocol.masking import (
    Inbox,
    Masked,
    PublicKeys,
    Purpose,
    Revealed,
    SealedShares,
    Terms,
    WithBytes,
)
from fedload.protocol.results import (
    Compared,
    Description,
    Done,
    Evaluated,
    Finished,
    Forecasted,
    Result,
    Surveyed,
    Trained,
)
from fedload.series.layout import Layout

Blob: TypeAlias = Literal["plan", "model", "broadcast", "global_model", "previous"]
Downloads: TypeAlias = Mapping[Blob, bytes]
RunId: TypeAlias = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]
SHORT_HASH = 16  # This many digits name a download and check it. The whole hash would only cost bytes.


def short_hash(content: bytes) -> str:
    return sha256(content)[:SHORT_HASH]


def kind_of(blob: Blob) -> Literal["plan", "model"]:
    """The route that serves a download, which is also the kind that its bytes are counted under."""
    return "plan" if blob == "plan" else "model"


class TaskHeader(TypedDict):
    """The fields of `Task` that the engine fills in."""

    id: str
    round: int
    after: int | None


class Task(Document):
    result_type: ClassVar[type[Result]]
    takes_update: ClassVar[bool] = False  # whether weights come with the result

    kind: str
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{8}-[0-9]+$")]  # the run, and the task's number in it
    round: int  # 0 while the run opens, and one past the last round in the final evaluation
    after: int | None = None  # the number of this client's last accepted train or evaluate task
    part: int | None = None  # This tells apart the sums of one round that have the same purpose.

    @property
    def run(self) -> str:
        return self.id.partition("-")[0]

    @property
    def number(self) -> int:
        return int(self.id.partition("-")[2])

    @property
    def downloads_of(self) -> str:
        """The run that the task's downloads belong to. A client keeps each run's apart."""
        return self.run

    @property
    def may_end_run(self) -> bool:
        """Whether the client should send its result without waiting for a next task."""
        return False

    def downloads(self) -> dict[Blob, str]:
        """The hash of each thing that the task needs."""
        return {}


class Describe(Task):
    """Say which columns and which span you have."""

    result_type = Description

    kind: Literal["describe"] = "describe"
    until: int | None = None  # Leave out any readings after this time.
    feeders: bool | None = None  # Also say which feeder you are on.


class MakeForecast(Task):
    """Make the day's forecast from the readings before `now`, and keep it."""

    result_type = Forecasted

    kind: Literal["forecast"] = "forecast"
    now: int
    model_run: RunId  # the run whose model is in use
    plan: str
    global_model: str  # for a client that did not finish that run
    retired: tuple[RunId, ...] = ()  # The client may delete what it keeps of these runs.
    feeders: bool | None = None
    is_replay: bool | None = None

    @property
    def downloads_of(self) -> str:
        return self.model_run

    def downloads(self) -> dict[Blob, str]:
        return {"plan": self.plan, "global_model": self.global_model}


class Survey(Task):
    """Count your samples in each period, and perhaps summarize the training period."""

    result_type = Surveyed

    kind: Literal["survey"] = "survey"
    layout: Layout
    summary: bool


class ModelTask(Task):
    """The fields of every task that works on a model."""

    plan: str
    model: str  # the model of the client's cluster, which may be the whole fleet
    since: int | None = None  # the round in which the client's cluster was formed, if not the first

    @property
    def activity(self) -> str:
        """The kind of the plain task. It seeds the client's draws, so that masking does not change them."""
        return self.kind.removeprefix("masked_").removeprefix("private_")

    def downloads(self) -> dict[Blob, str]:
        return {"plan": self.plan, "model": self.model}


class Train(ModelTask):
    """Train the model, and send the update."""

    result_type = Trained
    takes_update = True

    kind: Literal["train"] = "train"
    broadcast: str | None = None  # the values that the rule sends to its client half
    # Only a client outside the run's sample is told the unit. It took no part in the opening's checks.
    unit: str | None = None

    @property
    def is_unsurveyed(self) -> bool:
        return self.unit is not None

    def downloads(self) -> dict[Blob, str]:
        return super().downloads() | ({"broadcast": self.broadcast} if self.broadcast else {})


class Evaluate(ModelTask):
    """Measure the model's error on the validation period."""

    result_type = Evaluated

    kind: Literal["evaluate"] = "evaluate"


class Compare(ModelTask):
    """Measure how the validation error changes from the previous model to this one."""

    result_type = Compared

    kind: Literal["compare"] = "compare"
    previous: str

    def downloads(self) -> dict[Blob, str]:
        return super().downloads() | {"previous": self.previous}


class Finish(ModelTask):
    """Personalize the model, and score every method."""

    result_type = Finished

    kind: Literal["finish"] = "finish"
    global_model: str | None = None  # Only a run with clusters has a global model besides `model`.
    previous: str | None = None  # The client goes on from this model instead, if it is better on validation.

    @property
    def may_end_run(self) -> bool:
        return True

    def downloads(self) -> dict[Blob, str]:
        others: dict[Blob, str | None] = {"global_model": self.global_model, "previous": self.previous}
        return super().downloads() | {blob: hash for blob, hash in others.items() if hash}


class SurveyPrivately(Survey):
    """Say only whether you have enough samples in each period, as 1 or 0."""

    kind: Literal["private_survey"] = "private_survey"  # type: ignore[assignment]
    # These let a device check at the start that the whole run fits its budget.
    privacy: PrivacySettings
    rounds: int


class FinishPrivately(Finish):
    """Personalize the model and score every method, and keep the scores."""

    result_type = Done  # type: ignore[assignment]

    kind: Literal["private_finish"] = "private_finish"  # type: ignore[assignment]


class JoinSum(Task):
    """Make new keys for a masked sum, and send the public ones."""

    result_type = PublicKeys

    kind: Literal["keys"] = "keys"
    terms: Terms


class ShareSeeds(Task, WithBytes):
    """Split your seeds into shares, and seal one box of shares for each neighbor."""

    result_type = SealedShares

    kind: Literal["shares"] = "shares"
    purpose: Purpose
    place: int  # the client's place in the ring
    size: Annotated[int, Field(ge=2, le=1_000_000)]  # how many clients the ring has
    keys: bytes  # the neighbors' public keys, in their order


class MaskedMoments(Task):
    result_type = Masked

    kind: Literal["masked_moments"] = "masked_moments"
    layout: Layout
    inbox: Inbox


class MaskedTrain(Train):
    result_type = Masked  # type: ignore[assignment]

    kind: Literal["masked_train"] = "masked_train"  # type: ignore[assignment]
    inbox: Inbox


class MaskedEvaluate(ModelTask):
    result_type = Masked

    kind: Literal["masked_evaluate"] = "masked_evaluate"
    inbox: Inbox


class MaskedCompare(Compare):
    result_type = Masked  # type: ignore[assignment]

    kind: Literal["masked_compare"] = "masked_compare"  # type: ignore[assignment]
    inbox: Inbox


class MaskedScores(Task):
    result_type = Masked

    kind: Literal["masked_scores"] = "masked_scores"
    inbox: Inbox


class Unmask(Task):
    """Send one share for each neighbor. Its kind depends on whether that neighbor dropped out."""

    result_type = Revealed

    kind: Literal["unmask"] = "unmask"
    purpose: Purpose
    dropped: tuple[int, ...]  # the neighbors that sent their boxes, and no vector
    survivors: int  # how many vectors the sum holds

    @property
    def may_end_run(self) -> bool:
        return self.purpose == "scores"
