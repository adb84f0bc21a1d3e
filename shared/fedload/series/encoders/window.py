"""The first paper's inputs: the last steps of every column, min-max scaled for each client."""

import numpy as np

from fedload.basics import Floats, Indices, Mask
from fedload.series.encoders.base import Encoded
from fedload.series.gaps import fill_forward
from fedload.series.layout import Layout
from fedload.series.readings import Readings


class WindowEncoder:
    def __init__(self, readings: Readings, layout: Layout) -> None:
        training = slice(*map(readings.index, layout.span("train")))
        self._lookback = layout.lookback
        self._low, self._range = _extent(readings.power[training])
        power = (fill_forward(readings.power, layout.max_gap) - self._low) / self._range
        self._gaps_before = np.concatenate([[0], np.cumsum(np.isnan(power))])

        # A column that this client lacks, or that has a long gap, reads zero, like an idle circuit.
        self._scaled = np.zeros((len(power), 1 + len(layout.columns)), np.float32)
        self._scaled[:, 0] = power
        for place, name in enumerate(layout.columns, start=1):
            if (column := readings.columns.get(name)) is not None:
                low, extent = _extent(column[training])
                scaled = (fill_forward(column, layout.max_gap) - low) / extent
                self._scaled[:, place] = np.nan_to_num(scaled)

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return layout.lookback, 1 + len(layout.columns)

    def can_encode(self, origins: Indices) -> Mask:
        first = origins - self._lookback
        gapless: Mask = self._gaps_before[origins] == self._gaps_before[np.maximum(first, 0)]
        return (first >= 0) & gapless

    def encode(self, origins: Indices) -> Encoded:
        inputs = self._scaled[origins[:, None] + np.arange(-self._lookback, 0)]
        each = np.ones((len(origins), 1))
        return Encoded(inputs, each * self._low, each * self._range)


def _extent(values: Floats) -> tuple[float, float]:
    """The minimum and the range. With nothing to go by they are missing, as is all that they scale."""
    present = values[~np.isnan(values)]
    if not present.size:
        return np.nan, np.nan
    return float(present.min()), float(np.ptp(present)) or 1.0
