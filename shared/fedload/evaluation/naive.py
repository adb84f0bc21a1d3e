"""Forecasts that need no model. A forecast is NaN where the readings that it needs are missing."""

from collections.abc import Callable

import numpy as np

from fedload.basics import DAY, Floats, Indices
from fedload.series.gaps import fill_forward, mean_of_present, take
from fedload.series.windows import Windows


def last_value(windows: Windows, origins: Indices) -> Floats:
    filled = fill_forward(windows.readings.power, windows.layout.max_gap)
    return np.repeat(take(filled, origins - 1)[:, None], windows.layout.horizon, axis=1)


def previous_day(windows: Windows, origins: Indices) -> Floats:
    return _from_the_first_day(windows, origins, _days_before(windows, origins, 1))


def week_mean(windows: Windows, origins: Indices) -> Floats:
    week = np.stack([_days_before(windows, origins, days) for days in range(1, 8)])
    return _from_the_first_day(windows, origins, mean_of_present(week, axis=0))


def _from_the_first_day(windows: Windows, origins: Indices, forecasts: Floats) -> Floats:
    """A new meter has no earlier day at first. Its last value stands in, so that its first day is scored."""
    if (connected := windows.layout.earliest) is None:
        return forecasts
    is_new = windows.readings.times(origins)[:, None] < connected + 2 * DAY
    return np.where(is_new & np.isnan(forecasts), last_value(windows, origins), forecasts)


def _days_before(windows: Windows, origins: Indices, days: int) -> Floats:
    steps_a_day = DAY // windows.layout.step
    # For a target more than a day ahead, the previous day has no readings yet, so an earlier day is used.
    targets = windows.targets(origins)
    unread_days = (targets - origins[:, None]) // steps_a_day
    return take(windows.readings.power, targets - (unread_days + days) * steps_a_day)


NAIVE_FORECASTS: dict[str, Callable[[Windows, Indices], Floats]] = {
    "last_value": last_value,
    "previous_day": previous_day,
    "week_mean": week_mean,
}
