"""A run's state has three parts: the setup, the training state and the table of clients.

Models and other vectors are stored apart, and appear here by their hashes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple, Self

from fedload.basics import Document, Mask
from fedload.experiment.schema import Experiment
from fedload.federation.clients import ClientRow, ClientTable
from fedload.hashing import sha256
from fedload.models.spec import Layer, count_statistics
from fedload.protocol.masking import Noise
from fedload.protocol.round_log import Cost, RoundLog
from fedload.protocol.schedule import FeederResults
from fedload.series.issue_times import IssueTimes
from fedload.series.layout import Layout


class Patch(Document):
    """An encoded download from which a client rebuilds a model."""

    base: str | None = None  # the model that it changes, or None if it holds a whole one
    body: str
    size: int


class Cluster(Document):
    """Clients that share a model. Without clustering, the whole fleet is one cluster."""

    model: str
    since: int | None = None  # the round in which it was formed, if not the first
    rule_state: dict[str, str] = {}
    patches: tuple[Patch, ...] = ()  # the latest patches, in order, which lead to the model

    def blobs(self) -> set[str]:
        patches = (patch.body for patch in self.patches)
        return {self.model, *self.rule_state.values(), *patches}


class Comparison(Document):
    """How a retrained model does against the one that it started from, on the validation period."""

    clients: int
    rmse_change: float | None = None  # the clients' mean, or None if too few of them answered

    @property
    def is_no_worse(self) -> bool:
        return self.rmse_change is not None and self.rmse_change <= 0


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the opening settles. It never changes afterwards."""

    unit: str
    layout: Layout
    beyond_span: tuple[str, ...]  # the clients with readings outside the span that most share
    ignored: tuple[str, ...]  # a sentence for each thing that the run was asked for and does not do
    correlations: dict[str, float]  # each candidate feature's correlation with the target
    distinctness: tuple[float, ...]  # how little each chosen feature overlaps with the others
    plan: str
    layers: tuple[Layer, ...]
    extra_values: int  # how many values the rule's client half adds to an update
    needs_importance: bool
    first_model: str
    noise: Noise | None = None
    is_retraining: bool = False  # whether the new model must be no worse than the first one to be kept

    @property
    def size(self) -> int:
        """The number of model weights."""
        return sum(layer.size for layer in self.layers)


@dataclass(frozen=True, kw_only=True)
class TrainingState:
    """What changes from round to round."""

    round: int
    model: str  # the global model
    clusters: tuple[Cluster, ...]
    cohort: tuple[str, ...] = ()  # the clients whose updates counted in this round
    absent: dict[str, str] = field(default_factory=dict)  # why each other client of this round is missing
    cost: Cost | None = None
    reached_target: bool = False
    best_rmse: float | None = None  # the validation error of the last round that improved it enough
    rounds_without_gain: int = 0
    comparison: Comparison | None = None
    logged: dict[str, float] | None = None  # the numbers that the rule logged in this round
    # Only an asynchronous run has these two.
    staleness: dict[str, int] | None = None  # by how many rounds each update of the cohort was out of date
    held_logs: tuple[RoundLog, ...] | None = None  # the lines of the log that wait for an evaluation
    # Only a masked run has the fields below. `RoundLog` explains the first two.
    loss: float | None = None
    limited: int = 0
    fleet_sums: dict[str, float] | None = None  # the sums of the clients' final scores

    @property
    def models_sha256(self) -> str:
        """One hash for all shared models. With a single model, it is that model's hash."""
        hashes = dict.fromkeys([self.model, *(cluster.model for cluster in self.clusters)])
        return self.model if len(hashes) == 1 else sha256("".join(hashes).encode())


class RoundEnd(NamedTuple):
    """What the round's line in the log takes from the step that ended it."""

    rmse: float | None  # None if no client evaluated the round's model.
    rmse_by_client: dict[str, float]
    absent: dict[str, str]


@dataclass(frozen=True)
class BaseRun:
    id: str
    experiment: Experiment
    clients: ClientTable

    @property
    def round(self) -> int:
        """The opening counts as round 0."""
        return 0

    def blobs(self) -> set[str]:
        """The hashes that must stay available."""
        raise NotImplementedError

    def with_rows(self, rows: Mapping[str, ClientRow]) -> Self:
        return replace(self, clients=self.clients.updated(rows))

    def leaving_out(self, reasons: Mapping[str, str]) -> Self:
        return self.with_rows(
            {name: replace(self.clients[name], left_out=why) for name, why in reasons.items()}
        )


@dataclass(frozen=True)
class OpeningRun(BaseRun):
    """A run that has no setup yet."""

    given_model: str | None = None  # the weights that the operator gave to start from
    given_recipe: str | None = None  # how those weights were trained, if the server is to check that they fit

    def blobs(self) -> set[str]:
        return {hash for hash in (self.given_model, self.given_recipe) if hash}


@dataclass(frozen=True)
class Run(BaseRun):
    setup: Setup
    training: TrainingState

    @property
    def round(self) -> int:
        return self.training.round

    @property
    def is_trained(self) -> bool:
        settings = self.experiment.training
        has_stalled = 0 < settings.patience <= self.training.rounds_without_gain
        return self.training.reached_target or has_stalled or self.round > settings.rounds

    def blobs(self) -> set[str]:
        of_clusters = {hash for cluster in self.training.clusters for hash in cluster.blobs()}
        return {self.setup.plan, self.setup.first_model, self.training.model, *of_clusters}

    def cluster(self, client: str) -> Cluster:
        """With clustering, a client that is in no cluster gets the global model."""
        number = self.clients[client].cluster
        if number is None and self.experiment.clustering.enabled:
            return Cluster(model=self.training.model)
        return self.training.clusters[number or 0]

    def shared_weights(self) -> Mask:
        """Which weights an update holds. The others keep their first values on the server."""
        return ~self.experiment.personalization.private_weights(self.setup.layers)

    def shared_statistics(self) -> slice:
        """Where the statistics, such as moving means, lie in an update. They are its last weights."""
        trained = self.setup.size - count_statistics(self.setup.layers)
        return slice(int(self.shared_weights()[:trained].sum()), None)


class Issue(Document):
    """The day that a daily job is for, and the model that is in use."""

    day: date
    times: IssueTimes
    model_run: str
    plan: str
    model: str
    retired: tuple[str, ...]  # the runs whose models the schedule has dropped
    is_replay: bool

    @property
    def now(self) -> int:
        return self.times.time(self.day)


@dataclass(frozen=True)
class ForecastJob(BaseRun):
    """A schedule's work for one day. The engine drives it like a run."""

    issue: Issue
    feeders: FeederResults = field(default_factory=FeederResults)

    def blobs(self) -> set[str]:
        return {self.issue.plan, self.issue.model}
