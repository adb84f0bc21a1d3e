"""When forecasts are issued, and which steps each one covers.

A forecast's origin is the first step that has not been read when it is issued. Its targets usually start
there. With an issue time such as 10:00, they are the steps of the next calendar day.
"""

import numpy as np

from fedload.basics import DAY, Indices, Mask
from fedload.series.calendar import local_times
from fedload.series.layout import Layout
from fedload.series.readings import Readings


class Schedule:
    def __init__(self, readings: Readings, layout: Layout) -> None:
        self._layout = layout
        # The clock starts one step before the readings, and runs on to the last target of a forecast.
        steps = np.arange(-1, len(readings.power) + layout.horizon + 3 * DAY // layout.step)
        local = local_times(readings.times(steps), readings.meter.timezone)
        self.local_times = local[1:]
        # A clock that is set back must not start a day twice. One that skips an hour starts it a step later.
        self._days = np.maximum.accumulate(local[1:] // DAY)
        since_issue = local if layout.issue is None else local + layout.step - 1 - layout.issue
        issue_days = np.maximum.accumulate(since_issue // DAY)
        self._issue_days = issue_days[1:]
        # This marks the daily issue time or, where there is none, local midnight.
        self.is_daily_origin: Mask = np.diff(issue_days) > 0

    def issued(self, origins: Indices) -> Indices:
        """Keeps only the origins at which a forecast is issued."""
        return origins[self.is_daily_origin[origins]] if self._layout.is_daily else origins

    def spans(self, origins: Indices) -> tuple[Indices, Indices]:
        """Each forecast's first target, and the step after its last."""
        if self._layout.issue is None:
            return origins, origins + self._layout.horizon
        first, end = (np.searchsorted(self._days, self._issue_days[origins] + ahead) for ahead in (1, 2))
        return first, np.minimum(end, first + self._layout.horizon)

    def targets(self, origins: Indices) -> Indices:
        """The step of each of the model's outputs, with a row for each origin."""
        return self.spans(origins)[0][:, None] + np.arange(self._layout.horizon)

    def is_covered(self, origins: Indices) -> Mask:
        """Which of those steps belong to the forecast. A model has outputs enough for the longest day."""
        return self.targets(origins) < self.spans(origins)[1][:, None]
