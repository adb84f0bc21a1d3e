"""A finished model, ready to forecast for one client. The lab and a device both use it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedload.basics import DAY, Floats, Indices, Tensor
from fedload.client.adaptation import forecast_with
from fedload.client.correction import MEMORY_DAYS
from fedload.client.forecaster import Feeding
from fedload.client.learner import Learner
from fedload.client.runtime import Runtime
from fedload.errors import DisclosableError, name_some
from fedload.evaluation.forecasts import COLUMN_SUFFIXES
from fedload.protocol.plan import Recipe
from fedload.series.readings import Readings
from fedload.series.times import format_stamp, format_stamps
from fedload.series.windows import Windows

# Readings this many times above or below the run's are more likely in another unit than a change of load.
MAX_LEVEL_RATIO = 20


class Forecast(NamedTuple):
    windows: Windows
    origin: int  # the index of the first step that was not read
    times: Indices
    values: Floats  # a row for each time, with the forecast and the ends of any band

    @property
    def issued(self) -> int:
        return self.windows.readings.start + self.origin * self.windows.layout.step

    def columns(self) -> dict[str, list[object]]:
        named = zip(COLUMN_SUFFIXES, self.values.T.tolist(), strict=False)
        return {
            "time": [*format_stamps(self.times)],
            **{f"forecast{suffix}": column for suffix, column in named},
            "unit": [self.windows.readings.meter.unit] * len(self.times),
        }


@dataclass(frozen=True)
class StoredModel:
    recipe: Recipe
    runtime: Runtime
    weights: Tensor
    shared: Tensor | None = None  # the weights before fine-tuning, which the adaptive correction leans on
    feeding: Feeding | None = None  # None for a meter that the run never saw

    def forecast(self, readings: Readings, at: int | None = None) -> Forecast:
        """The next forecast or, with `at`, the latest that was due by then. It uses no later reading."""
        if not self.feeding and self.recipe.personalization.has_private_weights:
            raise DisclosableError("With private layers, only a client of the run has a whole model.")
        if at is not None:
            readings = readings.as_of(at)
        feeding = self.feeding or Feeding.for_new_meter(self.recipe.layout, readings)
        windows, origin = feeding.next_origin(readings) if at is None else feeding.origin_at(readings, at)
        learner, is_covered = Learner(self.runtime, windows), windows.schedule.is_covered(origin)
        is_adaptive = self.recipe.personalization.adaptive
        values = forecast_with(learner, self.weights, origin, is_adaptive, self.shared)[is_covered]
        targets = windows.targets(origin)[is_covered]
        values[feeding.is_dark(readings, targets)] = 0
        return Forecast(windows, int(origin[0]), readings.times(targets), values)

    def forecasts_until(self, readings: Readings, start: int, now: int) -> dict[int, float]:
        """Every daily forecast from about `start` on that was issued by `now`, by the time that it covers."""
        assert self.feeding
        windows = Windows(readings, self.feeding.layout, self.feeding.scaling)
        origins = windows.past_origins(
            readings.index(start - DAY), (now - readings.start) // readings.step + 1
        )
        learner, is_covered = Learner(self.runtime, windows), windows.schedule.is_covered(origins)
        values = forecast_with(
            learner, self.weights, origins, self.recipe.personalization.adaptive, self.shared
        )
        times = readings.times(windows.targets(origins)[is_covered])
        return dict(zip(times.tolist(), values[is_covered][:, 0].tolist(), strict=True))

    def unit_doubt(self, forecast: Forecast, is_unit_assumed: bool) -> str | None:
        """Compares the recent readings with the client's in the run. Says why the unit seems wrong, if so."""
        readings, layout = forecast.windows.readings, forecast.windows.layout
        week, then = 7 * DAY // layout.step, self.feeding and self.feeding.level
        recent = np.abs(readings.power[~np.isnan(readings.power)][-max(layout.lookback, week) :])
        if not (then and recent.any()):
            has_no_check = self.feeding and is_unit_assumed and recent.any()
            return (
                "the file states no unit, and the run has no readings to tell it by."
                if has_no_check
                else None
            )
        # The week with the highest mean is used, since the unit may change within a file.
        now = max(part.mean() for part in np.array_split(recent, max(len(recent) // week, 1)))
        # A home may stand empty, so a low level casts doubt only on a unit that the file does not state.
        if now > MAX_LEVEL_RATIO * then or (is_unit_assumed and now < then / MAX_LEVEL_RATIO):
            levels = f"a week of its readings averages {now:,.4g}, and those in the run {then:,.4g}"
            return f"read as {readings.meter.unit}, {levels}."
        return None

    def warnings(self, forecast: Forecast, readings: Readings) -> Iterator[str]:
        yield from _warnings(readings, forecast)
        if not self.feeding and (
            lacking := [name for name in self.recipe.layout.columns if name not in readings.columns]
        ):
            yield f"The model also takes {name_some(lacking)}, which these readings lack."
        if (
            self.feeding
            and self.recipe.personalization.adaptive
            and (days := _short_history(forecast)) is not None
        ):
            yield f"The file has {days} days of readings. The correction does best with {MEMORY_DAYS}."


def _short_history(forecast: Forecast) -> int | None:
    """The days before the origin, if they are few and the file leaves out readings that the run had."""
    readings = forecast.windows.readings
    first = int(np.argmax(~np.isnan(readings.power)))
    days = (forecast.origin - first) * readings.step // DAY
    starts_late = readings.start + first * readings.step > forecast.windows.layout.boundaries[0] + DAY
    return days if days < MEMORY_DAYS and starts_late else None


def _warnings(readings: Readings, forecast: Forecast) -> Iterator[str]:
    windows, origin, start = forecast.windows, forecast.origin, forecast.issued
    layout = windows.layout
    if dropped := [
        each for each in windows.implausible if each.time >= start - layout.lookback * layout.step
    ]:
        named = name_some([each.describe(readings.meter.unit) for each in dropped])
        yield f"Implausible readings, treated as missing: {named}."
    first, end = (int(each[0]) for each in windows.schedule.spans(np.array([origin])))
    if (read := np.count_nonzero(~np.isnan(readings.power[origin:]))) and layout.issue is None:
        yield f"This is the forecast of the last midnight, and {read} of its steps are read already."
    elif read:
        date = np.datetime64(int(windows.schedule.local_times[first]) // DAY, "D")
        yield (
            f"This is the forecast for {date}, as issued at {layout.issue_name} on the day before. "
            f"It ignores the {read} readings since then."
        )
    elif readings.index(int(time.time())) > end + layout.max_gap and not readings.meter.known_ahead:
        yield f"The file goes on, but its readings end before {format_stamp(start)}, when this is issued."
    day = windows.readings.power[max(origin - DAY // layout.step, 0) : origin]
    if (gaps := np.count_nonzero(np.isnan(day))) > layout.max_gap and layout.encoder != "weather":
        yield f"{gaps} of the {len(day)} steps before the forecast have no reading."
