"""The first paper's inputs: the last steps of every column, min-max scaled for each client."""

import numpy as np

from fedload.basics import Indices, Mask, Tensor
from fedload.series.encoders.base import Encoded
from fedload.series.gaps import fill_forward
from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings
from fedload.series.scaling import Scaling, fit_scaling, scaled


class WindowEncoder:
    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        names = WindowEncoder.feature_names(layout)
        if scaling is None:
            scaling = fit_scaling(readings, layout, names, lambda values: (values.min(), np.ptp(values)))
        self.scaling = dict(scaling)
        self._lookback = layout.lookback
        self._scaled = np.empty((len(readings.power), len(names)), np.float32)
        for place, name in enumerate(names):
            self._scaled[:, place] = fill_forward(scaled(readings, name, scaling), layout.max_gap)
        self._gaps_before = np.concatenate([[0], np.cumsum(np.isnan(self._scaled[:, 0]))])
        # A column that this client lacks, or that has a long gap, reads zero, like an idle circuit.
        np.nan_to_num(self._scaled, copy=False)

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return layout.lookback, 1 + len(layout.columns)

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        return [TARGET, *layout.columns]

    @staticmethod
    def by_point(inputs: Tensor, layout: Layout) -> Tensor:
        windows = inputs.reshape(len(inputs), -1).repeat(layout.horizon, axis=0)
        return np.column_stack([windows, np.tile(np.arange(layout.horizon, dtype=np.float32), len(inputs))])

    def can_encode(self, origins: Indices) -> Mask:
        first = origins - self._lookback
        gapless: Mask = self._gaps_before[origins] == self._gaps_before[np.maximum(first, 0)]
        return (first >= 0) & gapless

    def encode(self, origins: Indices) -> Encoded:
        inputs = self._scaled[origins[:, None] + np.arange(-self._lookback, 0)]
        low, extent = self.scaling[TARGET]
        each = np.ones((len(origins), 1))
        return Encoded(inputs, each * low, each * extent, floor=each * -np.inf)
