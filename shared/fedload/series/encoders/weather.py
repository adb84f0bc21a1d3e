"""An encoder that gives the weather at the target's time, and perhaps the time of day, but no past output."""

import numpy as np

from fedload.basics import DAY, Floats, Indices, Mask, Tensor
from fedload.series.calendar import local_times
from fedload.series.encoders.base import Encoded
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings
from fedload.series.scaling import Scaling, fit_scaling


class WeatherEncoder:
    """Features are scaled alike for the whole fleet; output is a share of capacity, or of its peak."""

    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        if scaling is None:
            scaling = fit_scaling(readings, layout, [TARGET], lambda values: (0, np.abs(values).max()))
            scaling = {TARGET: (0.0, readings.meter.capacity)} if readings.meter.capacity else scaling
        self.scaling = scaling
        self._layout = layout
        steps = np.arange(len(readings.power) + 1)
        absent = np.full(1, np.nan)
        features = [take(readings.columns.get(name, absent), steps) for name in layout.columns]
        if layout.clock:
            angle = 2 * np.pi * (local_times(readings.times(steps), readings.meter.timezone) % DAY) / DAY
            features += [np.sin(angle), np.cos(angle)]
        self._features = np.column_stack(features)

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return 1, len(WeatherEncoder.feature_names(layout))

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        return [*layout.columns, *("clock_sin", "clock_cos") * layout.clock]

    @staticmethod
    def by_point(inputs: Tensor, layout: Layout) -> Tensor:
        return inputs[:, 0]

    def can_encode(self, origins: Indices) -> Mask:
        return np.asarray(~np.isnan(self._features[origins]).any(axis=1) & (TARGET in self.scaling))

    def encode(self, origins: Indices) -> Encoded:
        means, deviations = np.array(self._layout.fleet_scaling).T
        inputs = ((self._features[origins] - means) / deviations).astype(np.float32)
        zeros = np.zeros((len(origins), 1))
        return Encoded(inputs[:, None], zeros, zeros + self.scaling[TARGET][1], floor=zeros)

    def table(self, origins: Indices, actuals: Floats) -> Floats:
        """The unscaled features beside the scaled output, for the fleet's statistics."""
        return np.column_stack([self._features[origins], actuals / self.scaling[TARGET][1]])
