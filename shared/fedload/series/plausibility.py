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

# A reading may be this many times the largest before it. A short history, and weather, leave more room.
FACTOR, WIDE_FACTOR = 5, 25
SHORT_HISTORY = 14 * DAY
# A home with a car charger can draw this many kW, however long it has stood empty.
ALWAYS_PLAUSIBLE = 50
# Each similar reading from one to seven days before doubles the limit. So a load that comes back is
# believed, and a burst of bad readings cannot vouch for itself.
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
    """In time order, for the target and these inputs. The default is all inputs."""
    meter = readings.meter
    floor = max(ALWAYS_PLAUSIBLE / _KILOWATTS.get(meter.unit, 1), 2 * (meter.capacity or 0))
    names = {TARGET, *(readings.columns if inputs is None else inputs)} & set(readings.columns)
    found = []
    for name in names:
        values = readings.columns[name]
        limits = (floor, FACTOR) if name == TARGET else (ALWAYS_PLAUSIBLE, WIDE_FACTOR)
        for row in _implausible_rows(values, readings.step, *limits):
            found.append(ImplausibleReading(readings.start + row * readings.step, name, float(values[row])))
    return sorted(found)


def as_csv(implausible: list[ImplausibleReading]) -> bytes:
    text = io.StringIO()
    rows = ((format_stamp(time), spreadsheet_text(column), value) for time, column, value in implausible)
    csv.writer(text, lineterminator="\n").writerows([ImplausibleReading._fields, *rows])
    return text.getvalue().encode()


def without(readings: Readings, implausible: list[ImplausibleReading]) -> Readings:
    """The same readings, with gaps in place of these."""
    changed = {name: readings.columns[name].copy() for name in {each.column for each in implausible}}
    for time, name, _ in implausible:
        changed[name][readings.index(time)] = np.nan
    return replace(readings, columns=readings.columns | changed)


def first_safe_origin(readings: Readings, implausible: list[ImplausibleReading]) -> int:
    """A first day has no history, so it is judged as a whole. If that drops a reading, forecasts wait for
    the day's end, since an earlier one would depend on later readings.
    """
    origin = 0
    for time, name, _ in {each.column: each for each in reversed(implausible)}.values():
        last_row = int(_first_day(readings.columns[name], readings.step)[-1])
        if readings.index(time) <= last_row:
            origin = max(origin, last_row + 1)
    return origin


def _first_day(values: Floats, step: int) -> Indices:
    return np.flatnonzero(~np.isnan(values))[: DAY // step]


def _implausible_rows(values: Floats, step: int, floor: float, factor: int) -> list[int]:
    rows = np.flatnonzero(~np.isnan(values))
    sizes = np.abs(values[rows])
    if not rows.size or sizes.max() <= floor:
        return []
    first_peak = float(np.quantile(np.abs(values[_first_day(values, step)]), 0.9, method="lower"))
    factors = np.where(np.arange(len(rows)) * step < SHORT_HISTORY, WIDE_FACTOR, factor)
    peaks = np.maximum.accumulate(np.concatenate([[first_peak], sizes[:-1]]))
    suspects = np.flatnonzero(sizes > np.maximum(factors * peaks, floor))
    if not suspects.size:
        return []

    # From the first suspect on, the peak must leave out what was dropped.
    start = suspects[0]
    peak, dropped = float(peaks[start]), []
    precedents: dict[float, int] = {}  # the latest row of each size that was dropped
    for row, size, most in zip(*(part[start:].tolist() for part in (rows, sizes, factors)), strict=True):
        if size > (limit := max(most * peak, floor)):
            precedents.pop(size, None)  # a stuck value is no precedent for itself
            ages = {other: (row - then) * step for other, then in precedents.items()}
            precedents = {other: precedents[other] for other in ages if ages[other] <= MAX_PRECEDENT_AGE}
            similar = sum(
                size / 2 <= other <= 2 * size and ages[other] >= MIN_PRECEDENT_AGE for other in precedents
            )
            if size > limit * 2 ** min(similar, 100):
                precedents[size] = row
                dropped.append(row)
                continue
        peak = max(peak, size)
    return dropped
