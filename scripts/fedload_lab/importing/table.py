"""A table, whatever kind of file it came from."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, NoReturn, Protocol

import pandas as pd

from fedload.errors import FedloadError, name_some
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.names import column_key

SAMPLE_ROWS = 3000
CELLS_AT_ONCE = 4_000_000
MAX_ROWS_AT_ONCE = 250_000


class File(NamedTuple):
    """A file on disk or in an archive. Its path has no compression suffix, such as `.gz`."""

    path: Path
    open: Callable[[], IO[bytes]]


class ChunkReader(Protocol):
    def __call__(self, text: Collection[int], decimal: str) -> Iterator[pd.DataFrame]:
        """The rows, indexed by line number, with columns by position. Those in `text` are strings."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    header: list[str]
    sample: list[list[str]]  # the first rows, as text, each as long as the header
    chunks: ChunkReader
    title: Sequence[list[str]] = ()  # the rows above the header
    part: str = ""  # the name of the sheet or the meter, if a file has several
    separator: str = ","
    timezone: str | None = None  # the time zone, if the file itself states one
    layout: FileLayout | None = None  # the layout, if the file's format says more than its header does

    @cached_property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.header]

    def cells(self, column: int, most: int | None = None) -> list[str]:
        """A column's non-empty cells in the sample."""
        return list(islice((cell for row in self.sample if (cell := row[column].strip())), most))

    def names(self, columns: Iterable[int]) -> str:
        return name_some([repr(self.header[column]) for column in columns], 10)

    def refuse(self, problem: str, line: object = None) -> NoReturn:
        part = f", in {self.part}" if self.part else ""
        raise FedloadError(f"{self.path}{part}{f', line {line}' if line else ''}: {problem}")


def rows_at_once(columns: int) -> int:
    return min(max(CELLS_AT_ONCE // columns, 100), MAX_ROWS_AT_ONCE)
