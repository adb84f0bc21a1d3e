"""An encoder for smooth loads, such as a region's. The model sees recent changes, and forecasts the next."""

import numpy as np

from fedload.basics import DAY, Indices
from fedload.series.calendar import local_times, weekdays
from fedload.series.encoders.base import Encoded
from fedload.series.encoders.window import WindowEncoder
from fedload.series.gaps import fill_forward, mean_of_present, take
from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Readings
from fedload.series.scaling import Scaling, fit_scaling

_ADDED = ["change", "next_change_yesterday", "next_change_last_week", "clock_sin", "clock_cos", "is_weekend"]
_CHANGE = "change of power"  # This key in the scaling cannot clash, since no column's name has a space.


class ChangeEncoder(WindowEncoder):
    """Gives the window encoder's features, followed by those in `_ADDED`."""

    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        super().__init__(readings, layout, scaling)
        self._power = fill_forward(readings.power, layout.max_gap)
        change = np.diff(readings.power, prepend=np.nan)
        if scaling is None:
            changes = Readings(readings.meter, readings.start, {TARGET: readings.power, _CHANGE: change})
            self.scaling |= fit_scaling(changes, layout, [_CHANGE], lambda values: (0, values.std()))
        self._usual_change = self.scaling.get(_CHANGE, (0, 1))[1]
        following = np.arange(1, len(change) + 1)
        week = np.array([take(change, following - days * DAY // layout.step) for days in range(1, 8)])
        local = local_times(readings.times(following), readings.meter.timezone)
        angle = 2 * np.pi * (local % DAY) / DAY
        changes_seen = np.nan_to_num([change, week[0], mean_of_present(week, axis=0)]) / self._usual_change
        added = np.array(
            [*changes_seen, np.sin(angle), np.cos(angle), weekdays(local // DAY) >= 5], np.float32
        )
        self._scaled = np.column_stack([self._scaled, added.T])

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return layout.lookback, len(ChangeEncoder.feature_names(layout))

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        return WindowEncoder.feature_names(layout) + _ADDED

    def encode(self, origins: Indices) -> Encoded:
        encoded = super().encode(origins)
        return encoded._replace(
            offset=self._power[origins - 1, None], scale=np.full_like(encoded.scale, self._usual_change)
        )
