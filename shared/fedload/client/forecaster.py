"""Feeding a finished model with a client's latest readings."""

import json
import time
from pathlib import Path

import numpy as np

from fedload.basics import DAY, HOUR, Document, Indices, Mask
from fedload.errors import DamagedFileError, FedloadError
from fedload.series.encoders.base import Encoded
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.readings import Meter, Readings
from fedload.series.times import format_duration, format_stamp
from fedload.series.windows import Windows

FORMAT = 2  # Format 1 lacks `level` and `layout.keep_implausible`, and is read with their defaults.

# With fewer recent readings than this, the band is too narrow. docs/models.md has the figures.
MIN_HISTORY, RECENT = 3 * DAY, 14 * DAY
# After a gap of more than a day, fewer readings than this are likely stray rows, not a working meter.
MIN_RETURN = 3 * HOUR
# A file that ends longer ago than this is taken for history, and not for a late feed.
MAX_DELAY = 2 * DAY


class Feeding(Document):
    """All that it takes, besides the weights, to forecast for one client."""

    format: int = FORMAT
    layout: Layout
    meter: Meter
    scaling: dict[str, tuple[float, float]]
    level: float | None = None  # the mean size of the client's readings, to notice a file in another unit

    @classmethod
    def of(cls, windows: Windows, layout: Layout) -> "Feeding":
        power = windows.readings.power[: windows.readings.index(layout.boundaries[-1])]
        level = float(f"{np.nanmean(np.abs(power)):.3g}") if not np.isnan(power).all() else None
        return cls(layout=layout, meter=windows.readings.meter, scaling=windows.encoder.scaling, level=level)

    @classmethod
    def for_new_meter(cls, layout: Layout, readings: Readings) -> "Feeding":
        """A meter that the run never saw is scaled by all of its own readings."""
        _require_step(readings, layout.step, readings.meter.unit)
        own = layout.model_copy(update={"boundaries": (readings.start, *[readings.end] * 3), "outliers": 0})
        return cls(layout=own, meter=readings.meter, scaling=Windows(readings, own).encoder.scaling)

    @classmethod
    def read(cls, path: Path) -> "Feeding":
        content = Path(path).read_bytes()
        try:
            if (found := json.loads(content)["format"]) > FORMAT:
                raise FedloadError(
                    f"{path} has format {found}; this fedload reads up to {FORMAT}. Upgrade it."
                )
            return cls.model_validate_json(content)
        except (ValueError, KeyError, TypeError):
            raise DamagedFileError(path) from None

    def next_inputs(self, readings: Readings) -> tuple[Indices, Encoded]:
        """The times that the next forecast covers, and its inputs."""
        windows, origin = self.next_origin(readings)
        targets, encoded = windows.targets(origin), windows.encoder.encode(origin)
        # The model was not trained on nights, so its forecast for them is set to zero.
        is_dark = self.is_dark(readings, targets)
        # The model has outputs enough for the longest day, and `decode` keeps as many as have an offset.
        steps = int(windows.schedule.is_covered(origin).sum())
        offset, scale = (np.where(is_dark, 0, part)[:, :steps] for part in (encoded.offset, encoded.scale))
        return readings.times(targets[0, :steps]), encoded._replace(offset=offset, scale=scale)

    def next_origin(self, readings: Readings) -> tuple[Windows, Indices]:
        """The next forecast is issued after the last reading or, if it is daily, at the last issue time."""
        _require_step(readings, self.layout.step, self.meter.unit)
        # Padding reaches an issue time that is only a short gap away, as when the last reading is late.
        read = np.flatnonzero(~np.isnan(readings.power))
        slack = self.layout.max_gap * self.layout.is_daily
        # At gate closure, tomorrow's forecast is due even if the readings of the last day or two are late.
        overdue = (int(time.time()) - readings.start) // readings.step - int(read.max(initial=-1)) - 1
        if self.layout.issue is not None and 0 < overdue * readings.step <= MAX_DELAY:
            slack += overdue
        padded = {name: np.append(values, [np.nan] * slack) for name, values in readings.columns.items()}
        windows = Windows(Readings(self.meter, readings.start, padded), self.layout, self.scaling)
        origin = windows.schedule.issued(np.arange(read.max(initial=-1) + 2 + slack))[-1:]
        if origin.size:
            self._require_columns(readings, windows.targets(origin)[windows.schedule.is_covered(origin)])
        self._require_current(readings, read)
        self._require_inputs(windows, origin)
        return windows, origin

    def origin_at(self, readings: Readings, time: int) -> tuple[Windows, Indices]:
        """The latest forecast that was due by a time. `readings` must be those that `as_of` gives for it."""
        _require_step(readings, self.layout.step, self.meter.unit)
        windows = Windows(Readings(self.meter, readings.start, readings.columns), self.layout, self.scaling)
        origin = windows.schedule.issued(np.arange((time - readings.start) // readings.step + 1))[-1:]
        if origin.size:
            self._require_columns(readings, windows.targets(origin)[windows.schedule.is_covered(origin)])
        self._require_inputs(windows, origin)
        return windows, origin

    def _require_inputs(self, windows: Windows, origin: Indices) -> None:
        if origin.size and self.layout.encoder != "weather":
            self._require_history(windows.readings, int(origin[0]))
        if not (origin.size and windows.encoder.can_encode(origin).all()):
            raise FedloadError(
                f"Too few readings: the model looks back {self.layout.lookback} steps"
                + (f" from the last {self.layout.issue_name}." if self.layout.is_daily else ".")
            )

    def is_dark(self, readings: Readings, targets: Indices) -> Mask:
        if not self.layout.daylight:
            return np.zeros(targets.shape, bool)
        return take(readings.columns[self.layout.daylight], targets) <= 0

    def _require_current(self, readings: Readings, read: Indices) -> None:
        """The last reading decides when the forecast starts, so it must really be the latest."""
        if not read.size:
            raise FedloadError("There is no reading to forecast from.")
        layout, last = self.layout, format_stamp(int(readings.times(read)[-1]))
        # A row does not count as a missed reading if it lies in the future or only holds a weather forecast.
        later = np.arange(read[-1] + 1, readings.index(int(time.time())))
        filled = {name: ~np.isnan(values[later]) for name, values in readings.columns.items()}
        ahead = [filled.pop(name) for name in self.meter.known_ahead if name in filled]
        is_missed = np.any(list(filled.values()), axis=0) | ~np.any(ahead, axis=0)
        if (missed := np.count_nonzero(is_missed)) > layout.horizon + layout.max_gap:
            raise FedloadError(
                f"The last reading is at {last}, and {missed:,} later steps have none, so a forecast would "
                "be for a time that has passed. Add their readings, or remove those rows."
            )
        gaps = np.flatnonzero(np.diff(read) * layout.step > DAY + layout.step)
        if gaps.size and (len(read) - 1 - gaps[-1]) * layout.step < max(MIN_RETURN, 2 * layout.step):
            before = format_stamp(int(readings.times(read)[gaps[-1]]))
            raise FedloadError(
                f"The last reading, at {last}, comes long after the others, which end at {before}. "
                "Remove it if it is a stray row. If the meter is back, wait for a few more readings."
            )

    def _require_history(self, readings: Readings, origin: int) -> None:
        layout = self.layout
        steps = min(layout.lookback, RECENT // layout.step)
        found = np.count_nonzero(~np.isnan(readings.power[max(origin - steps, 0) : origin]))
        # A short look-back needs only half of its readings, so that ordinary gaps are allowed.
        if found < (needed := min(MIN_HISTORY // layout.step, steps // 2)):
            raise FedloadError(
                f"Too few readings: a forecast needs {needed} in the {steps} steps before "
                f"{format_stamp(readings.start + origin * layout.step)}, and there are {found}."
            )

    def _require_columns(self, readings: Readings, targets: Indices) -> None:
        layout = self.layout
        is_weather = layout.encoder == "weather"
        # A column with no scaling had no readings in this client's training period.
        used = [name for name in layout.columns if is_weather or name in self.scaling]
        for name in [*used, *filter(None, [layout.daylight])]:
            if name not in readings.columns:
                raise FedloadError(f"The model was trained with a column {name!r}, which the readings lack.")
            is_needed_ahead = is_weather or name in (*layout.known_ahead, layout.daylight)
            if is_needed_ahead and np.isnan(take(readings.columns[name], targets)).any():
                raise FedloadError(
                    f"The model needs {name!r} in advance. Add a row with it for every step up to "
                    f"{format_stamp(int(readings.times(targets)[-1]))}."
                )


def _require_step(readings: Readings, step: int, unit: str) -> None:
    if (readings.step, readings.meter.unit) != (step, unit):
        raise FedloadError(f"The model needs readings in {unit}, every {format_duration(step)}.")
