"""All that the server knows of a run between two steps. Models and other vectors appear by their hashes."""

from dataclasses import dataclass, field
from functools import cache

from pydantic import ConfigDict, TypeAdapter, with_config

from fedload.basics import Document, Mask, Role
from fedload.experiment.schema import Experiment
from fedload.hashing import sha256
from fedload.models.spec import Layer, private_weights
from fedload.protocol.results import Finished, Surveyed, Trained
from fedload.series.layout import Layout

DONE = "done"  # the stage after the last phase


class Patch(Document):
    base: str | None = None  # the model that it changes, if it is not a whole one
    body: str
    size: int


class Cluster(Document):
    """Clients that share a model. Without clustering, the whole fleet is one."""

    model: str
    since: int | None = None  # the round in which it was formed, if not the first
    rule_state: dict[str, str] = {}
    patches: tuple[Patch, ...] = ()  # the latest, in order, which lead to the model

    def blobs(self) -> set[str]:
        patches = (patch.body for patch in self.patches)
        return {self.model, *self.rule_state.values(), *patches}


class Cost(Document):
    """What one round's aggregation took."""

    cpu_seconds: float
    peak_bytes: int


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class RunState:
    """A dataclass, so that the type checker sees each field that `replace` is given."""

    id: str
    experiment: Experiment
    enrolled: dict[str, Role]  # in client order
    data: dict[str, str]  # each client's data hash
    # Why each of these clients missed the opening or the final evaluation, and so has no results.
    left_out: dict[str, str] = field(default_factory=dict)
    stage: str = "describe"  # the name of the open phase
    step: int = 0
    round: int = 0

    # These are fixed while the run opens.
    unit: str = ""
    layout: Layout | None = None
    beyond_span: tuple[str, ...] = ()  # the clients with readings outside the span that most share
    ignored: tuple[str, ...] = ()  # what a user's model asks for and the run does not do
    surveys: dict[str, Surveyed] = field(default_factory=dict)
    correlations: dict[str, float] = field(default_factory=dict)  # each candidate feature's, with the target
    distinctness: tuple[float, ...] = ()  # how little each chosen feature overlaps with the others
    plan: str = ""
    layers: tuple[Layer, ...] = ()
    extra_values: int = 0  # how many values the rule's client half adds to an update
    needs_importance: bool = False
    first_model: str = ""

    # These change from round to round.
    model: str = ""
    clusters: tuple[Cluster, ...] = ()
    cluster_of: dict[str, int] = field(default_factory=dict)  # empty without clustering
    cohort: tuple[str, ...] = ()  # the clients whose updates counted in this round
    absent: dict[str, str] = field(default_factory=dict)  # why each other client of this round is missing
    accepted: dict[str, int] = field(default_factory=dict)  # the last step of each client that counted
    trained: dict[str, Trained] = field(default_factory=dict)  # each client's latest result
    cost: Cost | None = None
    reached_target: bool = False
    finished: dict[str, Finished] = field(default_factory=dict)

    @classmethod
    def decode(cls, body: bytes) -> "RunState":
        return _adapter().validate_json(body)

    def encode(self) -> bytes:
        return _adapter().dump_json(self, exclude_none=True)

    @property
    def is_done(self) -> bool:
        return self.stage == DONE

    @property
    def task_id(self) -> str:
        """All tasks of the open step share this id."""
        return f"{self.id}-{self.step}"

    def blobs(self) -> set[str]:
        """The hashes that must stay available."""
        of_clusters = {hash for cluster in self.clusters for hash in cluster.blobs()}
        return {self.plan, self.first_model, self.model, *of_clusters} - {""}

    @property
    def roles(self) -> dict[str, Role]:
        """The role of each client that still takes part."""
        return {client: role for client, role in self.enrolled.items() if client not in self.left_out}

    @property
    def size(self) -> int:
        """The number of model weights."""
        return sum(layer.size for layer in self.layers)

    @property
    def models_sha256(self) -> str:
        """One hash for all shared models. With a single model, it is that model's hash."""
        hashes = dict.fromkeys([self.model, *(cluster.model for cluster in self.clusters)])
        return self.model if len(hashes) == 1 else sha256("".join(hashes).encode())

    def cluster(self, client: str) -> Cluster:
        if self.cluster_of and client not in self.cluster_of:  # it had no training data to summarize
            return Cluster(model=self.model)
        return self.clusters[self.cluster_of.get(client, 0)]

    def shared_weights(self) -> Mask:
        """Which weights an update holds. The others keep their first values on the server."""
        return ~private_weights(self.layers, self.experiment.personalization.private_layers)


@cache
def _adapter() -> TypeAdapter[RunState]:
    return TypeAdapter(RunState)
