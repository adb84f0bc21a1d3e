"""What every encoder provides."""

from typing import NamedTuple, Protocol

from fedload.basics import Floats, Indices, Mask, Tensor
from fedload.series.layout import Layout
from fedload.series.readings import Readings


class Encoded(NamedTuple):
    """A row for each origin. The forecast is `offset + scale * model(inputs)`."""

    inputs: Tensor
    offset: Floats
    scale: Floats


class Encoder(Protocol):
    def __init__(self, readings: Readings, layout: Layout) -> None: ...

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]: ...

    def can_encode(self, origins: Indices) -> Mask:
        """Whether enough history lies before each origin."""

    def encode(self, origins: Indices) -> Encoded: ...
