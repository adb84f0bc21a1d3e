"""Every method's forecasts for one client and period, scored on the same points."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedload.basics import DAY, Floats, Indices, Mask, Period
from fedload.evaluation.metrics import Metrics, measure, measure_band, measure_peaks, rounded
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.files import spreadsheet_text
from fedload.series.calendar import local_times
from fedload.series.times import format_stamps
from fedload.series.windows import Windows

# These name a forecast and the two ends of its band, as Nixtla's libraries do.
COLUMN_SUFFIXES = ("", "-lo-80", "-hi-80")


@dataclass(frozen=True)
class Forecasts:
    windows: Windows
    origins: Indices
    # Each array's axes are the origin, the lead time, and the forecast followed by the ends of any band.
    by_method: dict[str, Floats]

    @classmethod
    def beside_naive(
        cls, windows: Windows, period: Period, learned: dict[str, Floats], naive: Iterable[str]
    ) -> "Forecasts":
        origins = windows.origins(period)
        return cls(
            windows,
            origins,
            learned | {name: NAIVE_FORECASTS[name](windows, origins)[..., None] for name in naive},
        )

    def metrics(self) -> dict[str, Metrics]:
        if not self._actual.size:
            return {}
        capacity, days = self.windows.readings.meter.capacity, self._whole_days()
        scores = {}
        for method, values in self.by_method.items():
            points = values[self._points]
            scores[method] = measure(self._actual, points[:, 0], capacity)
            scores[method] |= measure_peaks(self._actual[days], points[days, 0], self.windows.layout.step)
            if points.shape[1] > 1:
                scores[method] |= measure_band(self._actual, points[:, 1], points[:, 2])
        best_naive = min(
            (found["rmse"] for name, found in scores.items() if name in NAIVE_FORECASTS), default=0
        )
        if best_naive:
            for found in scores.values():
                found["skill"] = 1 - found["rmse"] / best_naive
        return {method: rounded(found) for method, found in scores.items()}

    def rmse(self, method: str) -> float | None:
        if not self._actual.size:
            return None
        errors = self.by_method[method][self._points][:, 0] - self._actual
        return rounded({"rmse": math.sqrt(np.mean(errors**2))}).get("rmse")

    def columns(self) -> dict[str, list[str]]:
        """Each method's forecasts at the scored points, as text."""
        return {
            method + suffix: _as_text(column)
            for method, values in self.by_method.items()
            for suffix, column in zip(COLUMN_SUFFIXES, values[self._points].T, strict=False)
        }

    def as_csv(self, client: str) -> bytes:
        """A CSV in Nixtla's long layout. `cutoff` is the time of the last step before the origin."""
        rows, _ = self._points
        times = self.windows.readings.times
        columns = {
            "unique_id": [spreadsheet_text(client)] * len(rows),
            "ds": format_stamps(times(self._steps)),
            "cutoff": format_stamps(times(self.origins[rows] - 1)),
            "y": _as_text(self._actual),
        } | self.columns()
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
        return text.getvalue().encode()

    @cached_property
    def _points(self) -> tuple[Indices, Indices]:
        """The origin row and lead time of each point that has a reading and all forecasts, in time order."""
        scored: Mask = ~np.isnan(self.windows.actuals(self.origins))
        for values in self.by_method.values():
            scored &= ~np.isnan(values[..., 0])
        rows, leads = np.nonzero(scored)
        order = np.argsort(self.windows.targets(self.origins)[scored], kind="stable")
        return rows[order], leads[order]

    @cached_property
    def _steps(self) -> Indices:
        return self.windows.targets(self.origins)[self._points]

    @cached_property
    def _actual(self) -> Floats:
        return self.windows.actuals(self.origins)[self._points]

    def _whole_days(self) -> Indices:
        """A row for each fully scored local day, holding the index of each step's latest forecast."""
        steps = self._steps
        latest = np.flatnonzero(np.diff(steps, append=-1))
        readings = self.windows.readings
        first, last = steps[0] - 1, steps[-1] + 1
        day_of = local_times(readings.times(np.arange(first, last + 1)), readings.meter.timezone) // DAY
        days = day_of[steps[latest] - first]
        lengths = np.bincount(day_of - day_of[0])
        _, starts, counts = np.unique(days, return_index=True, return_counts=True)
        is_whole = counts == lengths[days[starts] - day_of[0]]
        places = np.minimum(np.arange(counts.max()), counts[is_whole, None] - 1)
        whole_days: Indices = latest[starts[is_whole, None] + places]
        return whole_days


def _as_text(values: Floats) -> list[str]:
    return ("%.7g " * len(values) % tuple(values.tolist())).split()
