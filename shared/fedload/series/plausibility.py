"""Readings that a meter's own history makes implausible. docs/data.md states the rule for users."""

import csv
import io
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedload.basics import DAY, Floats, Indices
from fedload.files import spreadsheet_text
from fedload.series.readings import TARGET, Readings
from fedload.series.times import format_stamp

# A meter's usual peak is that of its third highest day, so that one odd day does not raise it.
PEAK_RANK = 3
# A reading may be this many times that peak. The wide factor is for a short history, and for other columns.
FACTOR, WIDE_FACTOR = 5, 25
SHORT_HISTORY = 14 * DAY
# A reading may always be this many kW above that peak, to allow a car charger in a home that stood empty.
HEADROOM = 30
# Each similar reading from one to seven days before raises the limit by its original size. So a recurring
# load is accepted, but a single burst of bad readings is not.
MIN_PRECEDENT_AGE, MAX_PRECEDENT_AGE = DAY, 7 * DAY

_KILOWATTS = {"W": 1e-3, "MW": 1e3}


class ImplausibleReading(NamedTuple):
    time: int
    column: str
    value: float

    def describe(self, unit: str) -> str:
        size = f"{self.value:,.6g} {unit}" if self.column == TARGET else f"{self.column} {self.value:,.6g}"
        return f"{size} at {format_stamp(self.time)}"


def find_implausible(readings: Readings, inputs: Iterable[str] | None = None) -> list[ImplausibleReading]:
    """The implausible readings of the target and of `inputs`, in time order. The default is all inputs."""
    meter = readings.meter
    headroom = max(HEADROOM / _KILOWATTS.get(meter.unit, 1), 2 * (meter.capacity or 0))
    names = {TARGET, *(readings.columns if inputs is None else inputs)} & set(readings.columns)
    found = []
    for name in names:
        values = readings.columns[name]
        limits = (headroom, FACTOR) if name == TARGET else (HEADROOM, WIDE_FACTOR)
        for row in _implausible_rows(values, readings.step, *limits):
            found.append(ImplausibleReading(readings.start + row * readings.step, name, float(values[row])))
    return sorted(found)


def as_csv(implausible: list[ImplausibleReading]) -> bytes:
    text = io.StringIO()
    rows = ((format_stamp(time), spreadsheet_text(column), value) for time, column, value in implausible)
    csv.writer(text, lineterminator="\n").writerows([ImplausibleReading._fields, *rows])
    return text.getvalue().encode()


def without(readings: Readings, implausible: list[ImplausibleReading]) -> Readings:
    """A copy of the readings, with gaps in place of the implausible ones."""
    changed = {name: readings.columns[name].copy() for name in {each.column for each in implausible}}
    for time, name, _ in implausible:
        changed[name][readings.index(time)] = np.nan
    return replace(readings, columns=readings.columns | changed)


def first_safe_origin(readings: Readings, implausible: list[ImplausibleReading]) -> int:
    """The first origin whose forecast does not depend on later readings.

    The first day has no history, so its readings are judged together. If one of them is dropped, forecasts
    start only after that day.
    """
    origin = 0
    for time, name, _ in {each.column: each for each in reversed(implausible)}.values():
        last_row = int(_first_day(readings.columns[name], readings.step)[-1])
        if readings.index(time) <= last_row:
            origin = max(origin, last_row + 1)
    return origin


def _first_day(values: Floats, step: int) -> Indices:
    return np.flatnonzero(~np.isnan(values))[: DAY // step]


def _implausible_rows(values: Floats, step: int, headroom: float, factor: int) -> list[int]:
    rows = np.flatnonzero(~np.isnan(values))
    sizes = np.abs(values[rows])
    if not rows.size or sizes.max() <= headroom:
        return []
    first_day = np.abs(values[_first_day(values, step)])
    usual_peak = (
        float(np.quantile(first_day[first_day > 0], 0.75, method="lower")) if first_day.any() else 0.0
    )
    highest: list[float] = []  # the highest daily peaks so far, among the readings that were kept
    precedents: list[tuple[int, float]] = []  # the rows and sizes of recent readings above the limit
    dropped: list[int] = []
    a_day = DAY // step
    for start in range(0, len(rows), a_day):
        day_rows, day = rows[start : start + a_day], sizes[start : start + a_day]
        limit = max(
            usual_peak * (WIDE_FACTOR if start * step < SHORT_HISTORY else factor), usual_peak + headroom
        )
        is_kept = day <= limit
        if not is_kept.all():
            precedents = [each for each in precedents if (day_rows[0] - each[0]) * step <= MAX_PRECEDENT_AGE]
            precedents += zip(day_rows[~is_kept].tolist(), day[~is_kept].tolist(), strict=True)
            earlier, others = np.array(precedents).T
            for place in np.flatnonzero(~is_kept):
                size, is_old_enough = day[place], (day_rows[place] - earlier) * step >= MIN_PRECEDENT_AGE
                # Equal values do not count, so that a stuck meter cannot raise its own limit.
                is_similar = (size / 2 <= others) & (others <= 2 * size) & (others != size)
                is_kept[place] = size <= limit * (1 + len(np.unique(others[is_similar & is_old_enough])))
            dropped += day_rows[~is_kept].tolist()
        highest = sorted([*highest, float(day[is_kept].max(initial=0))])[-PEAK_RANK:]
        usual_peak = highest[0] if len(highest) == PEAK_RANK else max(usual_peak, highest[0])
    return dropped
