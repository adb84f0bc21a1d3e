"""What a model is built from, and what comes of exporting it."""

from typing import Literal, NamedTuple

import numpy as np

from fedload.basics import Document, Mask
from fedload.errors import FedloadError

# A recurrent layer must be unrolled to convert to LiteRT, and the cost grows faster than the number of steps.
MAX_UNROLLED_STEPS = 336


class ModelSpec(Document):
    name: str
    input_shape: tuple[int, ...]  # the shape of one sample
    horizon: int
    outputs: int  # the values for each step ahead: 1 for the forecast, or 3 with the ends of its band
    hidden: tuple[int, ...]
    l2: float
    batch_size: int
    runtime: Literal["litert", "tensorflow"]

    @property
    def runs_in_numpy(self) -> bool:
        return self.name == "linear" and self.runtime == "litert"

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


def require_unrollable(steps: int) -> None:
    if steps > MAX_UNROLLED_STEPS:
        raise FedloadError(
            f"A recurrent layer converts with a look-back of at most {MAX_UNROLLED_STEPS} steps. "
            'Shorten model.lookback, or set runtime = "tensorflow".'
        )


def private_weights(layers: tuple[Layer, ...], names: tuple[str, ...]) -> Mask:
    """Which entries of the weight vector belong to the named layers."""
    known = [layer.name for layer in layers]
    if set(names) - set(known) or set(names) == set(known):
        raise FedloadError(f"personalization.private_layers must be some, not all, of: {', '.join(known)}.")
    return np.repeat([name in names for name in known], [layer.size for layer in layers])
