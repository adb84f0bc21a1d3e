"""Scaling a client's columns by what it read in its training period."""

from collections.abc import Callable
from typing import SupportsFloat, TypeAlias

import numpy as np

from fedload.basics import Floats
from fedload.series.layout import Layout
from fedload.series.readings import Readings

# Each column's offset and scale, from a client's training period. They never leave the client.
Scaling: TypeAlias = dict[str, tuple[float, float]]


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
