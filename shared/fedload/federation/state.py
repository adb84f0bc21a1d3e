"""All that the server knows of a run between two steps. Models appear by their hashes."""

from typing import Literal, TypeAlias

from fedload.basics import Document, Mask, Role
from fedload.experiment.schema import Experiment
from fedload.models.spec import Layer, private_weights
from fedload.series.layout import Layout
from fedload.wire.reports import Finished, SampleCounts

Stage: TypeAlias = Literal["describe", "survey", "train", "evaluate", "finish", "done"]


class RunState(Document):
    id: str
    experiment: Experiment
    roles: dict[str, Role]  # in client order
    data: dict[str, str]  # each client's data hash
    stage: Stage = "describe"
    step: int = 0
    round: int = 0

    # Fixed while the run opens.
    unit: str = ""
    layout: Layout | None = None
    samples: dict[str, SampleCounts] = {}
    plan: str = ""
    layers: tuple[Layer, ...] = ()

    first_model: str = ""
    model: str = ""
    losses: dict[str, float] = {}  # of the round's cohort
    reached_target: bool = False
    finished: dict[str, Finished] = {}

    def blobs(self) -> set[str]:
        """The hashes that must stay available."""
        return {self.plan, self.first_model, self.model} - {""}

    @property
    def size(self) -> int:
        """Of the weight vector."""
        return sum(layer.size for layer in self.layers)

    def shared_weights(self) -> Mask:
        """Those that an update holds. The others keep their first values on the server."""
        return ~private_weights(self.layers, self.experiment.personalization.private_layers)
