"""All that the server knows of a run between two steps. Models and other vectors appear by their hashes."""

from typing import Literal, TypeAlias

from fedload.basics import Document, Mask, Role
from fedload.experiment.schema import Experiment
from fedload.hashing import sha256
from fedload.models.spec import Layer, private_weights
from fedload.protocol.results import Finished, Surveyed, Trained
from fedload.series.layout import Layout

Stage: TypeAlias = Literal["describe", "survey", "train", "evaluate", "finish", "done"]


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
    """Of one round's aggregation."""

    cpu_seconds: float
    peak_bytes: int


class RunState(Document):
    id: str
    experiment: Experiment
    enrolled: dict[str, Role]  # in client order
    left_out: dict[str, str] = {}  # Why each of these clients missed the opening or the final evaluation.
    data: dict[str, str]  # each client's data hash
    stage: Stage = "describe"
    step: int = 0
    round: int = 0

    # Fixed while the run opens.
    unit: str = ""
    layout: Layout | None = None
    beyond_span: tuple[str, ...] = ()  # the clients with readings outside the span that most share
    ignored: tuple[str, ...] = ()  # what a user's model asks for and the run does not do
    surveys: dict[str, Surveyed] = {}
    correlations: dict[str, float] = {}  # of each candidate feature with the target
    distinctness: tuple[float, ...] = ()  # of each chosen feature
    plan: str = ""
    layers: tuple[Layer, ...] = ()
    extra_values: int = 0  # that the rule's client half adds to an update
    needs_importance: bool = False
    first_model: str = ""

    model: str = ""
    clusters: tuple[Cluster, ...] = ()
    cluster_of: dict[str, int] = {}  # empty without clustering
    cohort: tuple[str, ...] = ()  # those whose updates counted in this round
    absent: dict[str, str] = {}  # why each of the others that this round asked is missing
    accepted: dict[str, int] = {}  # the last step at which each client's work on a model counted
    trained: dict[str, Trained] = {}  # each client's latest
    cost: Cost | None = None
    reached_target: bool = False
    finished: dict[str, Finished] = {}

    def blobs(self) -> set[str]:
        """The hashes that must stay available."""
        of_clusters = {hash for cluster in self.clusters for hash in cluster.blobs()}
        return {self.plan, self.first_model, self.model, *of_clusters} - {""}

    @property
    def roles(self) -> dict[str, Role]:
        """Of the clients that take part."""
        return {client: role for client, role in self.enrolled.items() if client not in self.left_out}

    @property
    def size(self) -> int:
        """The number of model weights."""
        return sum(layer.size for layer in self.layers)

    @property
    def models_sha256(self) -> str:
        """Of all shared models. With one, it is that model's own."""
        hashes = dict.fromkeys([self.model, *(cluster.model for cluster in self.clusters)])
        return self.model if len(hashes) == 1 else sha256("".join(hashes).encode())

    def cluster(self, client: str) -> Cluster:
        if self.cluster_of and client not in self.cluster_of:  # it had no training data to summarize
            return Cluster(model=self.model)
        return self.clusters[self.cluster_of.get(client, 0)]

    def shared_weights(self) -> Mask:
        """Those that an update holds. The others keep their first values on the server."""
        return ~private_weights(self.layers, self.experiment.personalization.private_layers)
