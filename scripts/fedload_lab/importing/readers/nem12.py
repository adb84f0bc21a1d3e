"""NEM12, Australia's standard for interval data. A 200 record opens a channel; a 300 record is a day."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

import pandas as pd

from fedload.errors import FedloadError
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.table import MAX_ROWS_AT_ONCE, SAMPLE_ROWS, File, Table

# Market time is the same all year and in every state, so it does not tell the home's own zone.
NEM12 = FileLayout(name="NEM12", signature=(), clock="UTC+10:00", needs_timezone=True)
_HEADER = ["NMI", "start time", "channel", "value", "unit"]
# The key is the first letter of a channel's suffix. Other letters are reactive or derived channels.
_DIRECTIONS = {"E": "import", "B": "export"}
_START = re.compile(r'(?im)^"?200"?([,;\t])"?\w{10}.*\n"?300"?\1"?\d{8}')


def nem12_table(file: File, head: str, encoding: str) -> Table | None:
    """Returns None unless the text is NEM12. The 100 record is optional, since portals often omit it."""
    if not (start := _START.search(head[:5000])):
        return None

    def rows() -> Iterator[list[str]]:
        with io.TextIOWrapper(file.open(), encoding, newline="") as stream:
            yield from _rows(file, csv.reader(stream, delimiter=start[1], skipinitialspace=True))

    def chunks(text: Collection[int], decimal: str) -> Iterator[pd.DataFrame]:
        remaining = rows()
        while chunk := list(islice(remaining, MAX_ROWS_AT_ONCE)):
            yield pd.DataFrame([row[1:] for row in chunk], [int(row[0]) for row in chunk])

    return Table(file.path, _HEADER, [row[1:] for row in islice(rows(), SAMPLE_ROWS)], chunks, layout=NEM12)


def _rows(file: File, records: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yields rows that start with their line number. A day is held back, as 400 records may void readings."""
    nmi, channel, unit, minutes, day = "", "", "", 0, list[list[str]]()
    for line, (kind, *fields) in enumerate((record or [""] for record in records), 1):
        try:
            if kind in ("200", "300"):
                yield from day
                day = []
            if kind == "200":
                nmi, suffix, unit, minutes = fields[0], fields[3].upper(), fields[6], int(fields[7])
                channel = f"{_DIRECTIONS[suffix[0]]} {suffix}" if suffix[0] in _DIRECTIONS else ""
            elif kind == "300" and channel:
                count = 1440 // minutes
                if not (quality := fields[1 + count].upper())[0].isalpha():
                    raise ValueError
                for place, value in enumerate(fields[1 : 1 + count]):
                    stamp = "{} {:02}:{:02}".format(fields[0], *divmod(place * minutes, 60))
                    day.append([str(line), nmi, stamp, channel, "" if quality[0] == "N" else value, unit])
            elif kind == "400" and fields[2].upper().startswith("N"):  # N is no data, written as 0
                for row in day[int(fields[0]) - 1 : int(fields[1])]:
                    row[4] = ""
        except (IndexError, ValueError, ZeroDivisionError):
            raise FedloadError(
                f"{file.path}, line {line}: this {kind} record lacks fields, or has too many."
            ) from None
    yield from day
