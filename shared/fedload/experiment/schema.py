"""The experiment file's schema."""

from collections.abc import Iterable
from datetime import date, datetime
from difflib import get_close_matches
from itertools import cycle
from operator import attrgetter
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from fedload.basics import Document, Mask
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.experiment.choices import RULES, SELECTIONS, STANDARD_TRAINER, require_valid_chain, table_of
from fedload.experiment.fields import (
    Count,
    IssueTime,
    Length,
    Split,
    as_list,
    as_stamp,
    built_in_or_own,
    expects,
    one_of,
)
from fedload.experiment.links import PROFILES, Link
from fedload.models import MODELS
from fedload.models.loss import LOSSES
from fedload.models.spec import Layer, private_weights
from fedload.series.encoders import ENCODERS
from fedload.series.features import FEATURE_GROUPS
from fedload.user_code import split_user_name

BUNDLED_DATA = "bundled:fontana"  # The prefix keeps this name apart from a user's folders.
MAX_GENERATED = 1_000_000
MIN_GROUP = 5  # By default, a masked sum must hold at least this many homes.
CODE_SETTINGS = "model.name", "aggregation.rule", "training.trainer", "training.loss", "training.selection"
# The lab trains these baselines outside the federated run.
TRAINED_BASELINES = ("local", "pooled", "pooled_trees")
LAB_BASELINES = (*TRAINED_BASELINES, "pretrained")  # The lab computes these, so they need the readings.


class DataSettings(Document):
    path: str = BUNDLED_DATA
    source: str = ""  # where to get the data, for a preset that cannot use the bundled data
    clients: Annotated[
        Literal["all"] | tuple[str, ...], expects('"all", or a list of client ids in quotes')
    ] = "all"
    test_clients: Annotated[
        Annotated[float, Field(ge=0, lt=1)] | tuple[str, ...],
        expects("a share from 0 to below 1, or a list of client ids in quotes"),
    ] = 0.2
    generate: Annotated[StrictInt, Field(ge=0, le=MAX_GENERATED)] = 0
    sample: Annotated[
        Annotated[StrictInt, Field(ge=2)] | Literal["all"], expects('a whole number from 2, or "all"')
    ] = "all"
    split: Split = (0.7, 0.1, 0.2)
    until: Annotated[str, BeforeValidator(as_stamp), expects("a time such as 2024-01-31T10:00:00Z")] = ""
    inputs: Annotated[Literal["all"] | tuple[str, ...], expects('"all", or a list of columns')] = "all"
    select: Annotated[StrictInt, Field(ge=0)] = 0
    daylight: str = ""
    outliers: Annotated[float, Field(ge=0)] = 0.0
    keep_implausible: StrictBool = False
    test_history: Annotated[Literal["all", 0] | Length, expects('"all", 0, or a duration such as "14d"')] = (
        "all"
    )
    max_gap: Annotated[StrictInt, Field(ge=0, le=1000)] = 3
    min_samples: Count = 24

    @field_validator("split")
    @classmethod
    def _is_a_partition(cls, split: Any) -> Any:
        if isinstance(split, str):
            return split
        if isinstance(split[0], date):
            if list(split) != sorted(set(split)):
                raise ValueError("the dates must rise")
        elif abs(sum(split) - 1) > 1e-9:
            raise ValueError("the shares must add up to 1")
        elif not split[0] or (split[2] and not split[1]):
            raise ValueError("only the test share may be 0, or both it and the validation share")
        return split

    @property
    def until_seconds(self) -> int | None:
        return int(datetime.fromisoformat(self.until).timestamp()) if self.until else None

    @property
    def has_validation(self) -> bool:
        return isinstance(self.split, str) or bool(self.split[1])

    @property
    def has_test(self) -> bool:
        return not isinstance(self.split, str) and bool(self.split[-1])


class ModelSettings(Document):
    name: Annotated[str, built_in_or_own(MODELS)] = "lstm"
    encoder: Annotated[str, one_of(["auto", *ENCODERS])] = "auto"
    lookback: Length = 24
    horizon: Length = 1
    issue: IssueTime = "every_step"
    features: Annotated[tuple[Annotated[str, one_of(FEATURE_GROUPS)], ...], Field(min_length=1)] = tuple(
        FEATURE_GROUPS
    )
    clock: StrictBool = False
    estimate: StrictBool = False
    explain: StrictBool = False
    band: StrictBool = False
    hidden: Annotated[tuple[Annotated[StrictInt, Field(ge=1, le=1024)], ...], Field(max_length=8)] = (64, 32)
    l2: Annotated[float, Field(ge=0)] = 0.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    start_from: str = ""

    @model_validator(mode="after")
    def _takes_its_encoder(self) -> Self:
        if self.name in MODELS and self.chosen_encoder not in MODELS[self.name].encoders:
            raise ValueError(f"{self.name} takes the encoder {' or '.join(MODELS[self.name].encoders)}")
        if self.chosen_encoder == "weather" and self.issue_seconds is not None:
            raise ValueError("the weather encoder forecasts one step at a time, so it takes no time as issue")
        if set(self.features) == {"either_clock"}:
            raise ValueError("either_clock only changes other groups of features, so it needs one of them")
        return self

    @property
    def issue_seconds(self) -> int | None:
        """The seconds after local midnight at which the next calendar day is forecast, if it is."""
        hours, colon, minutes = self.issue.partition(":")
        return 60 * (60 * int(hours) + int(minutes)) if colon else None

    @property
    def chosen_encoder(self) -> str:
        if self.encoder != "auto":
            return self.encoder
        return MODELS[self.name].encoders[0] if self.name in MODELS else "window"


class TrainingSettings(Document):
    rounds: Count = 5
    clients_per_round: Annotated[Count | Literal["all"], expects('a whole number from 1, or "all"')] = "all"
    epochs: Count = 1
    batch_size: Annotated[StrictInt, Field(ge=1, le=4096)] = 32
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    epsilon: Annotated[float, Field(gt=0)] = 1e-7
    decay: StrictBool = False
    target_rmse: Annotated[float, Field(ge=0)] = 0.0
    patience: Annotated[StrictInt, Field(ge=0)] = 0
    min_improvement: Annotated[float, Field(ge=0, lt=1)] = 0.001
    deadline: Annotated[float, Field(gt=0, le=7 * 86_400)] = 600.0
    quorum: Annotated[float, Field(gt=0, le=1)] = 0.5
    max_share: Annotated[float, Field(ge=0.5, le=1)] = 0.5
    loss: Annotated[str, built_in_or_own(LOSSES)] = "mse"
    huber_delta: Annotated[float, Field(gt=0)] = 1.0
    trainer: Annotated[str, built_in_or_own([STANDARD_TRAINER])] = STANDARD_TRAINER
    selection: Annotated[str, built_in_or_own(["random", *SELECTIONS])] = "random"
    mode: Literal["sync", "async"] = "sync"
    buffer: Count = 5
    staleness_exponent: Annotated[float, Field(ge=0, le=10)] = 0.5

    @property
    def has_own_trainer(self) -> bool:
        return self.trainer != STANDARD_TRAINER

    def learning_rate_in(self, round: int) -> float:
        """With decay, the rate falls in equal steps from round 1, and stays at the last round's."""
        rounds_left = max(self.rounds - round + 1, 1)
        return self.learning_rate * (rounds_left / self.rounds if self.decay else 1)


class CodecSettings(Document):
    updates: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    models: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    keep: Annotated[float, Field(gt=0, le=1)] = 0.1

    @field_validator("updates", "models")
    @classmethod
    def _is_a_chain(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        require_valid_chain(names)
        return names


NamedLink: TypeAlias = Annotated[
    Annotated[str, one_of(PROFILES)] | Link,
    expects(f"one of {', '.join(PROFILES)}, or a table of up and down in kbit/s, latency and loss"),
]


class ClientLink(Document):
    client: str
    link: NamedLink


class LinkSettings(Document):
    profiles: Annotated[tuple[NamedLink, ...], BeforeValidator(as_list)] = ()
    by_client: tuple[ClientLink, ...] = ()
    samples_per_second: Annotated[float, Field(ge=1e-3)] = 5000.0

    def assign(self, clients: Iterable[str]) -> dict[str, Link]:
        """Gives each client a link. The profiles are assigned in rotation, and `by_client` overrides them."""
        links = dict(zip(clients, cycle(self.profiles))) | {each.client: each.link for each in self.by_client}
        return {client: PROFILES[link] if isinstance(link, str) else link for client, link in links.items()}


class Absence(Document):
    client: str
    start: date
    end: date  # the first day on which the client is back


class FaultSettings(Document):
    away: tuple[Absence, ...] = ()
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    slow: Annotated[float, Field(ge=0, le=1)] = 0.0
    delay: Annotated[float, Field(gt=0, le=7 * 86_400)] = 60.0
    faulty: Annotated[float, Field(ge=0, le=1)] = 0.0
    fault: Literal["noise", "sign_flip", "scale"] = "noise"
    strength: Annotated[float, Field(gt=0, le=1e6)] = 10.0


class AggregationSettings(Document):
    """The chosen `rule`, and a table of settings for any rule, so that a sweep can switch between rules."""

    model_config = ConfigDict(extra="allow")
    rule: str = "fedavg"

    @model_validator(mode="after")
    def _has_known_rules(self) -> Self:
        if self.rule not in RULES and not split_user_name(self.rule):
            raise ValueError(f"{self.rule!r} is not one of {', '.join(RULES)}, nor a file.py:rule")
        for name, table in (self.model_extra or {}).items():
            if not isinstance(table, dict):
                raise ValueError(f"{name!r} is not the table of a rule's settings")
            # Any other name may be a user's rule that a sweep switches to, unless it looks mistyped.
            names = [*RULES, table_of(self.rule)]
            if name not in names and (close := get_close_matches(name, names, n=1)):
                raise ValueError(f"there is no rule {name!r}. Did you mean {close[0]}?")
        return self

    @property
    def chosen(self) -> tuple[str, dict[str, Any]]:
        return self.rule, (self.model_extra or {}).get(table_of(self.rule), {})


class ClusteringSettings(Document):
    enabled: StrictBool = False
    bandwidth: Annotated[float, Field(gt=0)] = 0.9
    every: Annotated[StrictInt, Field(ge=0)] = 0
    late_joiners: tuple[str, ...] = ()
    join_round: Count = 2

    def is_due(self, round: int) -> bool:
        return self.enabled and (round == 1 or (self.every > 0 and (round - 1) % self.every == 0))


class PersonalizationSettings(Document):
    epochs: Annotated[tuple[Count, ...], Field(max_length=8)] = (1, 5)
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    checked: StrictBool = False
    private_layers: tuple[str, ...] = ()
    private_statistics: StrictBool = False
    adaptive: StrictBool = False

    @property
    def has_private_weights(self) -> bool:
        return bool(self.private_layers) or self.private_statistics

    def private_weights(self, layers: tuple[Layer, ...]) -> Mask:
        return private_weights(layers, self.private_layers, self.private_statistics)

    @property
    def methods(self) -> dict[int, str]:
        """The method name for each count of epochs: `personal` for the largest, otherwise `personal_N`."""
        most = max(self.epochs, default=0)
        return {
            epochs: "personal" if epochs == most else f"personal_{epochs}" for epochs in sorted(self.epochs)
        }


class PrivacySettings(Document):
    # The server turns "auto" into true for a pilot. Anywhere else, and in a run of format 1, it means false.
    masking: Annotated[Literal["auto"] | StrictBool, expects('"auto", true or false')] = "auto"
    min_group: Annotated[StrictInt, Field(ge=2, le=1000)] = MIN_GROUP
    epsilon: Annotated[float, Field(ge=0, le=1000)] = 0.0
    delta: Annotated[float, Field(ge=1e-30, le=0.01)] = 1e-5
    clip: Annotated[float, Field(ge=1e-9, le=1e6)] = 0.1
    max_noise: Annotated[float, Field(ge=0)] = 0.0
    repeatable: StrictBool = False

    @model_validator(mode="after")
    def _hides_its_noise(self) -> Self:
        if self.epsilon and self.masking is False:
            raise ValueError(
                "clients add the noise of epsilon inside a masked sum, so masking cannot be false"
            )
        return self

    @property
    def is_masked(self) -> bool:
        return self.masking is True or self.epsilon > 0


class FeederRating(Document):
    feeder: str
    rating: Annotated[float, Field(gt=0)]


class FeederSettings(Document):
    enabled: StrictBool = False
    ratings: tuple[FeederRating, ...] = ()


class PretrainedSettings(Document):
    model: Annotated[str, Field(min_length=1)] = "amazon/chronos-2"


class Experiment(Document):
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)] = 0
    runtime: Literal["litert", "tensorflow"] = "litert"
    baselines: tuple[Annotated[str, one_of([*NAIVE_FORECASTS, *LAB_BASELINES])], ...] = tuple(NAIVE_FORECASTS)
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    aggregation: AggregationSettings = AggregationSettings()
    clustering: ClusteringSettings = ClusteringSettings()
    personalization: PersonalizationSettings = PersonalizationSettings()
    pretrained: PretrainedSettings = PretrainedSettings()
    privacy: PrivacySettings = PrivacySettings()
    feeders: FeederSettings = FeederSettings()
    codecs: CodecSettings = CodecSettings()
    links: LinkSettings = LinkSettings()
    faults: FaultSettings = FaultSettings()
    options: dict[
        str, dict[str, JsonValue]
    ] = {}  # the keyword arguments of a trainer or a selection, by its name

    @model_validator(mode="after")
    def _has_no_idle_setting(self) -> Self:
        if self.model.chosen_encoder != "weather" and (
            self.data.select or self.model.clock or self.model.estimate
        ):
            raise ValueError("data.select, model.clock and model.estimate are for the weather encoder")
        if self.privacy.epsilon and self.training.target_rmse:
            raise ValueError(
                "with privacy.epsilon no client sends an error, so training.target_rmse cannot work"
            )
        if self.privacy.epsilon and self.model.chosen_encoder == "weather":
            raise ValueError("the weather encoder needs the fleet's moments, which privacy.epsilon withholds")
        if (self.data.generate or self.data.sample != "all") and (
            self.clustering.enabled or self.feeders.enabled
        ):
            raise ValueError(
                "clusters and feeders need every client, so they take no data.sample or data.generate"
            )
        if self.training.target_rmse and not self.data.has_validation:
            raise ValueError("training.target_rmse needs a validation period in data.split")
        if self.data.test_history != "all" and not self.data.has_test:
            raise ValueError("data.test_history needs a test period in data.split")
        if self.feeders.enabled and self.model.issue == "every_step":
            raise ValueError(
                "a feeder is forecast once a day, so feeders.enabled needs a time as model.issue"
            )
        if self.training.mode == "async" and self.clustering.enabled:
            raise ValueError('clusters are formed between whole rounds, so training.mode cannot be "async"')
        if self.clustering.every and not self.clustering.enabled:
            raise ValueError("clustering.every needs clustering.enabled")
        if self.clustering.late_joiners and self.clustering.join_round > self.training.rounds:
            raise ValueError("clustering.join_round lies after the last round")
        return self

    @property
    def methods(self) -> list[str]:
        """The names of all the methods that a run scores."""
        shared = ["global", "cluster"] if self.clustering.enabled else ["global"]
        personal = [*self.personalization.methods.values(), *["adaptive"] * self.personalization.adaptive]
        return [*shared, *personal, *self.baselines]

    @property
    def code_names(self) -> dict[str, str]:
        """The value of each setting that can name a user's code."""
        return {key: attrgetter(key)(self) for key in CODE_SETTINGS}

    def options_of(self, name: str) -> dict[str, Any]:
        return self.options.get(name.rpartition(":")[2], {})

    def without_lab_baselines(self) -> "Experiment":
        naive = tuple(name for name in self.baselines if name not in LAB_BASELINES)
        return self.model_copy(update={"baselines": naive})

    def with_setting(self, key: str, value: object) -> "Experiment":
        """Copies the experiment with one setting changed, for settings that are resolved after validation."""
        section, name = key.split(".")
        return self.model_copy(update={section: getattr(self, section).model_copy(update={name: value})})
