"""Which forecasts a client can make in each period, and what really happened."""

import numpy as np

from fedload.basics import Floats, Indices, Period
from fedload.series.encoders import ENCODERS
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.readings import Readings


class Windows:
    def __init__(self, readings: Readings, layout: Layout) -> None:
        self.readings = readings
        self.layout = layout
        self.encoder = ENCODERS[layout.encoder](readings, layout)

    def origins(self, period: Period) -> Indices:
        """Inputs may look back out of the period; targets stay in it.

        A client with too few samples sits the period out, and gets none.
        """
        first, end = map(self.readings.index, self.layout.span(period))
        origins = np.arange(first, end - self.layout.horizon + 1)
        present_before = np.concatenate([[0], np.cumsum(~np.isnan(self.readings.power))])
        targets = present_before[origins + self.layout.horizon] - present_before[origins]
        usable: Indices = origins[(targets > 0) & self.encoder.can_encode(origins)]
        return usable if len(usable) >= self.layout.min_samples else np.empty(0, np.int64)

    def targets(self, origins: Indices) -> Indices:
        """The index of each step of each forecast."""
        return origins[:, None] + np.arange(self.layout.horizon)

    def actuals(self, origins: Indices) -> Floats:
        """As read: a missing target is never filled in."""
        return take(self.readings.power, self.targets(origins))
