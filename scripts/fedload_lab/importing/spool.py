"""Rows sorted by client into a scratch file, so that memory holds one client at a time."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedload.basics import Floats
from fedload_lab.importing.layouts.base import FileLayout, Term
from fedload_lab.importing.units import Unit

# These names cannot clash with an input's, which never has a space.
CLOCK, OFFSET, LABELS = "stamp clock", "stamp offset", "label code"


@dataclass(eq=False)
class Source:
    """The facts that apply to all rows of one table."""

    path: Path
    layout: FileLayout
    time_columns: str  # the names of the time columns, for messages
    clock: str | None  # the zone of stamps that have no offset
    timezone: str | None  # the local zone, if the file or the user names it
    stated_zone: str | None  # the zone that a column or a title line states
    stamps_at_end: bool
    may_ask_side: bool  # true where nothing has said which side of its interval a stamp marks
    length: int | None  # the length of each interval, if the table states it
    inputs: list[str]
    label_names: list[str]
    labels: dict[tuple[str, ...], int] = field(default_factory=dict)  # the code of each combination of labels
    feeders: set[tuple[str, str]] = field(default_factory=set)  # each client with its feeder
    interval: int = 0  # the usual gap between the first stamps
    notes: list[str] = field(default_factory=list)

    def labels_of(self, codes: Floats) -> pd.DataFrame:
        table = pd.DataFrame(list(self.labels), columns=self.label_names)
        return table.loc[codes.astype(int), ~table.columns.duplicated()].reset_index(drop=True)


class Channel(NamedTuple):
    """Rows of a table that hold the same series, in the same units."""

    source: Source
    terms: tuple[tuple[Term, Unit], ...]


class _Piece(NamedTuple):
    position: int
    rows: int
    columns: tuple[str, ...]


class Spool:
    def __init__(self, folder: Path | None) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115 - closed by `close`
        self._pieces: dict[str, dict[Channel, list[_Piece]]] = defaultdict(lambda: defaultdict(list))

    def add(self, client: str, channel: Channel, columns: dict[str, Floats]) -> None:
        table = np.array(list(columns.values()))
        is_filled = ~np.isnan(table).all(axis=1)
        piece = _Piece(self._file.seek(0, 2), table.shape[1], tuple(compress(columns, is_filled.tolist())))
        self._pieces[client][channel].append(piece)
        self._file.write(table[is_filled].tobytes())

    def clients(self) -> list[str]:
        return sorted(self._pieces)

    def channels(self, client: str) -> list[Channel]:
        return list(self._pieces[client])

    def filled_columns(self, client: str) -> set[str]:
        return {
            name for pieces in self._pieces[client].values() for piece in pieces for name in piece.columns
        }

    def rows(self, client: str, channel: Channel) -> pd.DataFrame:
        """A client's rows of one channel, in the file's order."""
        pieces = self._pieces[client][channel]
        names = list(dict.fromkeys([CLOCK, OFFSET, *(name for piece in pieces for name in piece.columns)]))
        table = np.full((len(names), sum(piece.rows for piece in pieces)), np.nan)
        places, start = {name: place for place, name in enumerate(names)}, 0
        for position, rows, columns in pieces:
            self._file.seek(position)
            stored = np.frombuffer(self._file.read(8 * rows * len(columns))).reshape(len(columns), rows)
            table[[places[name] for name in columns], start : start + rows] = stored
            start += rows
        return pd.DataFrame(table.T, columns=names, copy=False)

    def close(self) -> None:
        self._file.close()
