"""Outliers in the training period."""

from dataclasses import replace

import numpy as np

from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings


def without_outliers(readings: Readings, layout: Layout) -> Readings:
    """Beyond Tukey's fences they become gaps. Later periods stay as read, so no hard hour goes unscored."""
    power = readings.power.copy()
    training = power[slice(*map(readings.index, layout.span("train")))]
    if not layout.outliers or np.isnan(training).all():
        return readings
    low, high = np.nanquantile(training, [0.25, 0.75])
    if reach := layout.outliers * (high - low):  # a meter that mostly reads the same has no range to go by
        training[(training < low - reach) | (training > high + reach)] = np.nan
    return replace(readings, columns=readings.columns | {TARGET: power})
