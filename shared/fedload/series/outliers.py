"""Readings far outside what the training period saw."""

from dataclasses import replace

import numpy as np

from fedload.basics import Floats
from fedload.series.encoders.base import Scaling, fit_scaling
from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings

_FENCES = "fences of power"  # its key in the scaling; no column's name has a space


def fit_fences(readings: Readings, layout: Layout) -> Scaling:
    """Tukey's: so many interquartile ranges beyond the quartiles, as a middle and a reach."""

    def measure(values: Floats) -> tuple[float, float]:
        low, high = np.quantile(values, [0.25, 0.75]).tolist()
        # A meter that mostly reads the same has no range to go by, and keeps all of its readings.
        return (low + high) / 2, (0.5 + layout.outliers) * (high - low) or 1e30

    fitted = fit_scaling(readings, layout, [TARGET] if layout.outliers else [], measure)
    return {_FENCES: fitted[TARGET]} if fitted else {}


def without_outliers(readings: Readings, scaling: Scaling) -> Readings:
    """They become gaps."""
    if _FENCES not in scaling:
        return readings
    middle, reach = scaling[_FENCES]
    power = np.where(np.abs(readings.power - middle) > reach, np.nan, readings.power)
    return replace(readings, columns=readings.columns | {TARGET: power})
