"""Outliers in the training period."""

from dataclasses import replace

import numpy as np

from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings


def without_outliers(readings: Readings, layout: Layout) -> Readings:
    """Turns training readings beyond Tukey's fences into gaps.

    Later periods stay as they were read, so that hours that are hard to forecast are still scored.
    """
    power = readings.power.copy()
    training = power[slice(*map(readings.index, layout.span("train")))]
    if not layout.outliers or np.isnan(training).all():
        return readings
    low, high = np.nanquantile(training, [0.25, 0.75])
    # If most readings are equal, the interquartile range is zero, and nothing is removed.
    if reach := layout.outliers * (high - low):
        training[(training < low - reach) | (training > high + reach)] = np.nan
    return replace(readings, columns=readings.columns | {TARGET: power})
