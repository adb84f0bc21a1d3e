"""Reading a simple `time,power` file on a device, which has no pandas and so no importer."""

import csv
import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import numpy as np

from fedload.errors import FedloadError
from fedload.series.readings import MAX_STEPS, TARGET, Meter, Readings
from fedload.series.times import format_duration, parse_timezone

MAX_BYTES = 256 << 20
_HEADER = re.compile(rf'(?i)\s*"?time"?\s*([,;\t|])\s*"?{TARGET}"?\s*(\1.*)?')
_NO_HEADER = f"it needs the header time,{TARGET}"
_MISSING = {"", "nan", "na", "null"}


class NotPlainError(FedloadError):
    """The file is not in the simple layout. The importer may still read it."""

    has_header = False


class BadRowsError(NotPlainError):
    has_header = True


def read_plain_csv(path: Path, meter: Meter, anchor: int) -> Readings:
    """Values are in the meter's unit, and stamps mark starts. `anchor` is any time on the meter's grid."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        names, rows = _parse(
            path.read_text(encoding="utf-8-sig").splitlines(), parse_timezone(meter.timezone)
        )
        return _on_grid(names, rows, meter, anchor)
    except (ValueError, OverflowError, csv.Error) as error:
        raise (NotPlainError if str(error) == _NO_HEADER else BadRowsError)(f"{path}: {error}.") from None


def _parse(lines: list[str], zone: tzinfo) -> tuple[list[str], dict[int, list[float]]]:
    headers = ((number, match[1]) for number, line in enumerate(lines) if (match := _HEADER.fullmatch(line)))
    if not (found := next(headers, None)):
        raise ValueError(_NO_HEADER)
    if re.search(r"(?i)\b([km]?wh?|(kilo|mega)?watt\w*)\b", " ".join(lines[: found[0]])):
        raise ValueError("its title names a unit, and a plain file must be in the meter's own")
    header, *body = csv.reader(lines[found[0] :], delimiter=found[1], skipinitialspace=True)
    names = [name.strip().lower() for name in header[1:] if name.strip()]
    rows: dict[int, list[float]] = {}
    unsettled = set[int]()  # the times of local stamps that the autumn repeats, until both have been seen
    for line, (stamp, *cells) in ((n, row) for n, row in enumerate(body, found[0] + 2) if any(row)):
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise ValueError(f"line {line} does not have a cell for each column")
        first, second = _times(stamp.strip(), zone, line)
        values = [_number(cell, line) for cell in cells[: len(names)]]
        time = second if first in rows else first
        if first != second:
            (unsettled.add if time == first else unsettled.discard)(first)
        if not np.array_equal(rows.setdefault(time, values), values, equal_nan=True):
            raise ValueError(f"line {line} repeats a time with another value")
    if unsettled:
        stamp = f"{datetime.fromtimestamp(min(unsettled), zone):%Y-%m-%d %H:%M}"
        raise ValueError(f"the clock shows {stamp} twice, and the file once. Write its stamps with offsets")
    if not rows:
        raise ValueError("there are no rows below the header")
    return names, rows


def _times(stamp: str, zone: tzinfo, line: int) -> tuple[int, int]:
    """The two times that a stamp can mean. They differ only in the hour that the autumn repeats."""
    try:
        time = datetime.fromisoformat(stamp if len(stamp) > len("2024-01-31") else "")
    except ValueError:
        raise ValueError(f"line {line} needs a time such as 2024-01-31T13:00:00Z") from None
    first, second = (int(time.replace(tzinfo=time.tzinfo or zone, fold=n).timestamp()) for n in (0, 1))
    if first > second:
        raise ValueError(f"line {line} has a time that the local clock skips")
    return first, second


def _number(cell: str, line: int) -> float:
    if cell.strip().lower() in _MISSING:
        return np.nan
    # A comma before three digits could also separate thousands.
    if not re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+|\d+,(?!\d{3}\s*$)\d+|0,\d+)([eE][+-]?\d{1,2})?\s*", cell):
        raise ValueError(f"line {line} needs a number such as 1.25")
    return float(cell.replace(",", "."))


def _on_grid(names: list[str], rows: dict[int, list[float]], meter: Meter, anchor: int) -> Readings:
    times, step = np.array(list(rows)), meter.step_seconds
    if (off_grid := times[(times - anchor) % step != 0]).size:
        stamp = f"{datetime.fromtimestamp(off_grid[0], UTC):%Y-%m-%dT%H:%M:%SZ}"
        raise ValueError(f"{stamp} is not the start of one of the meter's {meter.step} steps")
    if len(times) > 2 and (least := np.diff(np.sort(times)).min()) > step:
        raise ValueError(f"its rows are {format_duration(least)} apart, and the meter's steps {meter.step}")
    if np.ptp(times) // step >= MAX_STEPS:
        raise ValueError(f"it spans more than {MAX_STEPS:,} steps")
    table = np.full((len(names), np.ptp(times) // step + 1), np.nan)
    table[:, (times - times.min()) // step] = np.array(list(rows.values())).T
    return Readings(meter, int(times.min()), dict(zip(names, table, strict=True)))
