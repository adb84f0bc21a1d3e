"""What every encoder provides."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, SupportsFloat, TypeAlias

import numpy as np

from fedload.basics import Floats, Indices, Mask, Tensor
from fedload.series.layout import Layout
from fedload.series.readings import Readings

# Each column's offset and scale, from a client's training period. They never leave the client.
Scaling: TypeAlias = dict[str, tuple[float, float]]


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


def fit_scaling(
    readings: Readings,
    layout: Layout,
    names: list[str],
    measure: Callable[[Floats], tuple[SupportsFloat, SupportsFloat]],
) -> Scaling:
    """Each column's offset and scale in the training period. A column with no reading there is left out."""
    training = slice(*map(readings.index, layout.span("train")))
    columns = {name: readings.columns[name][training] for name in names if name in readings.columns}
    present = {name: values[~np.isnan(values)] for name, values in columns.items()}
    measured = {name: measure(values) for name, values in present.items() if values.size}
    return {name: (float(offset), float(scale) or 1.0) for name, (offset, scale) in measured.items()}


def scaled(readings: Readings, name: str, scaling: Scaling) -> Floats:
    if name not in scaling or name not in readings.columns:
        return np.full(len(readings.power), np.nan)
    offset, scale = scaling[name]
    return (readings.columns[name] - offset) / scale
