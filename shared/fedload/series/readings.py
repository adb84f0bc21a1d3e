"""A client's folder: `readings.csv` and `meter.json`."""

import csv
import io
import math
import shutil
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field, ValidationError, field_validator

from fedload.basics import DAY, Document, Floats, Indices
from fedload.errors import FedloadError, explain
from fedload.hashing import sha256
from fedload.series.calendar import holiday_calendar
from fedload.series.gaps import take
from fedload.series.times import format_stamps, parse_duration, parse_timezone

FORMAT = 2  # Format 2 adds a meter's feeder. A meter with none is written as format 1.
MAX_STEPS = 5_000_000
AHEAD = 7 * DAY  # Columns that are known in advance are used for at most this long after the last reading.
READINGS_FILE = "readings.csv"
METER_FILE = "meter.json"
TARGET = "power"
_CELLS_AT_ONCE = 50_000

# A feeder's name is also that of a folder.
FeederName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


class Meter(Document):
    format: int = 1
    timezone: str
    unit: Annotated[str, Field(max_length=16)]
    step: str
    known_ahead: tuple[str, ...] = ()  # columns, such as a weather forecast, that run into the future
    country: str | None = None  # the country or region whose holidays apply, such as US or GB-ENG
    source_id: str | None = None  # the client's id in the imported file, if its folder has another name
    capacity: Annotated[float, Field(gt=0)] | None = None
    feeder: FeederName | None = None
    rating: Annotated[float, Field(gt=0)] | None = None  # the most that its feeder may carry, in `unit`

    @property
    def step_seconds(self) -> int:
        return parse_duration(self.step)

    def on_feeder(self, feeder: str | None, rating: float | None) -> "Meter":
        return self.model_copy(update={"format": FORMAT if feeder else 1, "feeder": feeder, "rating": rating})

    @field_validator("format")
    @classmethod
    def _is_readable(cls, format: int) -> int:
        if not 1 <= format <= FORMAT:
            raise ValueError(f"this fedload reads up to format {FORMAT}, not {format}; upgrade it")
        return format

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, timezone: str) -> str:
        parse_timezone(timezone)
        return timezone

    @field_validator("country")
    @classmethod
    def _has_holidays(cls, country: str | None) -> str | None:
        if country:
            holiday_calendar(country, range(0))
        return country

    @field_validator("step")
    @classmethod
    def _divides_a_day(cls, step: str) -> str:
        if DAY % parse_duration(step):
            raise ValueError("must divide a day")
        return step


@dataclass(frozen=True, eq=False)
class Readings:
    """Columns on a regular grid, the target first. NaN means missing."""

    meter: Meter
    start: int
    columns: dict[str, Floats]

    @property
    def power(self) -> Floats:
        return self.columns[TARGET]

    @property
    def step(self) -> int:
        return self.meter.step_seconds

    @property
    def end(self) -> int:
        return self.start + len(self.power) * self.step

    def times(self, indices: Indices) -> Indices:
        return self.start + indices * self.step

    def index(self, time: int) -> int:
        """The index of the first row at or after `time`, limited to between 0 and the number of rows."""
        return min(max(-((self.start - time) // self.step), 0), len(self.power))

    def between(self, start: int, end: int) -> "Readings":
        """The steps that lie wholly between two times. Steps outside of the readings are empty."""
        rows = np.arange(-((self.start - start) // self.step), (end - self.start) // self.step)
        first = self.start - (self.start - start) // self.step * self.step
        return Readings(
            self.meter, first, {name: take(values, rows) for name, values in self.columns.items()}
        )

    def as_of(self, time: int) -> "Readings":
        """What was known at a time. Only the columns that are known in advance go on past it."""
        known = self.between(min(self.start, time - self.step), time)
        ahead = self.between(known.start, time + AHEAD)
        unread = np.full(len(ahead.power) - len(known.power), np.nan)
        columns = {
            name: ahead.columns[name] if name in self.meter.known_ahead else np.append(values, unread)
            for name, values in known.columns.items()
        }
        return Readings(self.meter, known.start, columns)


def copy_readings(folder: Path, target: Path) -> None:
    target.mkdir(parents=True)
    for name in METER_FILE, READINGS_FILE:
        shutil.copyfile(folder / name, target / name)


def data_hash(folder: Path) -> str:
    content = b"".join((folder / name).read_bytes() for name in (METER_FILE, READINGS_FILE))
    return sha256(content)[:16]


def write_readings(folder: Path, readings: Readings) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / METER_FILE).write_text(
        readings.meter.model_dump_json(indent=2, exclude_none=True) + "\n", encoding="utf-8"
    )
    stamps = format_stamps(readings.times(np.arange(len(readings.power))))
    cells = [_format_column(column) for column in readings.columns.values()]
    with (folder / READINGS_FILE).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow(["time", *readings.columns])
        file.writelines(",".join(row) + "\n" for row in zip(stamps, *cells, strict=True))


def _format_column(values: Floats) -> list[str]:
    if np.isnan(values).all():
        return [""] * len(values)
    # Nine digits keep what any meter resolves and drop the noise of a unit conversion.
    return ["" if math.isnan(value) else f"{value:.9g}" for value in values.tolist()]


def read_meter(folder: Path) -> Meter:
    try:
        return Meter.model_validate_json((folder / METER_FILE).read_bytes())
    except ValidationError as error:
        raise FedloadError(f"{folder / METER_FILE}: {explain(error)}") from None


def read_readings(folder: Path) -> Readings:
    meter, path = read_meter(folder), folder / READINGS_FILE
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            return _parse_readings(file, meter)
    except (ValueError, csv.Error) as error:
        raise FedloadError(f"{path}: {error}. `fedload import` reads other layouts.") from None


def _parse_readings(file: io.TextIOBase, meter: Meter) -> Readings:
    rows = csv.reader(file)
    header = next(rows, [])
    if header[:2] != ["time", TARGET] or len(set(header)) < len(header):
        raise ValueError(f"the header must start with time,{TARGET} and repeat no name")
    stamps: list[str] = []
    blocks = [np.empty((len(header) - 1, 0))]
    while block := list(islice(rows, _CELLS_AT_ONCE // len(header) + 1)):
        if not (filled := list(filter(any, block))):
            continue
        first, *others = zip(*filled, strict=False)
        if set(map(len, filled)) != {len(header)} or not all(map(str.endswith, first, repeat("Z"))):
            bad = next(row for row in filled if len(row) != len(header) or not row[0].endswith("Z"))
            line = rows.line_num - len(block) + 1 + block.index(bad)
            raise ValueError(f"line {line} needs a UTC stamp and {len(header) - 1} cells")
        stamps += map(str.removesuffix, first, repeat("Z"))
        blocks.append(np.array([[float(cell or "nan") for cell in column] for column in others]))
    table = np.concatenate(blocks, axis=1)
    if not stamps or np.isinf(table).any():
        raise ValueError("it needs at least one row, and finite numbers")
    times = np.array(stamps, dtype="datetime64[s]").astype(np.int64)
    off_grid = np.flatnonzero(np.diff(times) != parse_duration(meter.step))
    if off_grid.size:
        raise ValueError(f"{stamps[off_grid[0] + 1]}Z is not {meter.step} after the row above")
    return Readings(meter, int(times[0]), dict(zip(header[1:], table, strict=True)))
