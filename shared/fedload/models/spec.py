"""What a model is built from, and what comes of exporting it."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from fedload.basics import Document, Mask
from fedload.errors import FedloadError
from fedload.models.loss import LOSSES
from fedload.user_code import UserFiles, supplied_file

# A recurrent layer must be unrolled to convert to LiteRT, and the cost grows faster than the number of steps.
MAX_UNROLLED_STEPS = 336
STATISTICS = (
    "/statistics"  # This ends the name of a layer's moving means and variances. Keras allows no slash.
)


class ModelSpec(Document):
    name: str
    input_shape: tuple[int, ...]  # the shape of one sample
    horizon: int
    outputs: int  # the values for each step ahead: 1 for the forecast, or 3 with the ends of its band
    hidden: tuple[int, ...]
    l2: float
    batch_size: int
    runtime: Literal["litert", "tensorflow"]
    # The defaults of these three cost no bytes.
    dropout: float = Field(0.0, exclude_if=lambda rate: not rate)
    loss: str = Field("mse", exclude_if="mse".__eq__)
    huber_delta: float = Field(1.0, exclude_if=(1.0).__eq__)

    def sources(self, user_files: UserFiles) -> UserFiles:
        """The user's files that the model and its loss come from."""
        return tuple(
            {file: None for name in (self.name, self.loss) if (file := supplied_file(name, user_files))}
        )

    @property
    def runs_in_numpy(self) -> bool:
        return self.name == "linear" and self.runtime == "litert" and self.loss in LOSSES

    @property
    def output_shape(self) -> tuple[int, int]:
        return self.horizon, self.outputs


class Layer(Document):
    """A layer's place in the flat weight vector."""

    name: str
    start: int
    size: int


class Graphs(NamedTuple):
    """`gradient` and `predict` as LiteRT flatbuffers. They are empty if LiteRT does not run the model."""

    layers: tuple[Layer, ...]
    gradient: bytes
    predict: bytes
    ignored: tuple[str, ...] = ()  # what the Keras model asks for and the graphs do not do
    constrain: bytes = b""  # This function applies the weights' constraints, if they have any.


def require_unrollable(steps: int) -> None:
    if steps > MAX_UNROLLED_STEPS:
        raise FedloadError(
            f"A recurrent layer converts with a look-back of at most {MAX_UNROLLED_STEPS} steps. "
            'Shorten model.lookback, or set runtime = "tensorflow".'
        )


def count_statistics(layers: tuple[Layer, ...]) -> int:
    """How many entries at the end of the weight vector are statistics."""
    return sum(layer.size for layer in layers if layer.name.endswith(STATISTICS))


def private_weights(layers: tuple[Layer, ...], names: tuple[str, ...], all_statistics: bool = False) -> Mask:
    """Which entries of the weight vector belong to the named layers. A layer's statistics go with it."""
    owners = [layer.name.removesuffix(STATISTICS) for layer in layers]
    if set(names) - set(owners) or set(names) == set(owners):
        known = ", ".join(dict.fromkeys(owners))
        unknown = "".join(f" There is no layer {name!r}." for name in names if name not in owners)
        raise FedloadError(f"personalization.private_layers must be some, not all, of: {known}.{unknown}")
    if all_statistics and not count_statistics(layers):
        raise FedloadError("personalization.private_statistics needs a model with batch normalization.")
    is_private = [
        owner in names or (all_statistics and owner != layer.name)
        for owner, layer in zip(owners, layers, strict=True)
    ]
    return np.repeat(is_private, [layer.size for layer in layers])
