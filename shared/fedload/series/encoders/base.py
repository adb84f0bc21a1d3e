"""What every encoder provides."""

from typing import NamedTuple, Protocol

from fedload.basics import Floats, Indices, Mask, Tensor
from fedload.series.layout import Layout
from fedload.series.readings import Readings
from fedload.series.scaling import Scaling


class Encoded(NamedTuple):
    """A row for each origin. The forecast is `max(offset + scale * model(inputs), floor)`."""

    inputs: Tensor
    offset: Floats
    scale: Floats
    floor: Floats


class Encoder(Protocol):
    scaling: Scaling

    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        """If `scaling` is None, the encoder fits one to the readings' training period."""

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]: ...

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        """The names of the features along the inputs' last axis."""

    @staticmethod
    def by_point(inputs: Tensor, layout: Layout) -> Tensor:
        """A row of features for each origin and lead time, for a model that takes a table."""

    def can_encode(self, origins: Indices) -> Mask:
        """Whether enough history lies before each origin."""

    def encode(self, origins: Indices) -> Encoded: ...
