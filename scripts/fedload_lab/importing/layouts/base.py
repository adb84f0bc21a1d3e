"""How a publisher's layout is described."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Term(NamedTuple):
    """A column or a channel that is added into the target."""

    pattern: str
    sign: int = 1
    empty_is_zero: bool = False

    @property
    def key(self) -> str:
        """Among a client's columns, where an input may have the same name."""
        return f"term {self.pattern}"


MAIN = Term("load")
EXPORTED = Term("export", sign=-1, empty_is_zero=True)  # often empty at night, or before the panels came


@dataclass(frozen=True)
class FileLayout:
    """Columns are named by regular expressions over their keys: lower case, with `_` between words.

    What a layout leaves out is worked out from the table, as for one that nobody has described.
    """

    name: str
    signature: tuple[str, ...]  # the columns by which it is recognized
    exact: bool = False  # whether they must be the whole header to the letter, being common words
    client: str | None = None
    time: tuple[str, ...] = ()
    channel: str | None = None  # a column that says which term a row holds
    use: tuple[Term, ...] = ()
    solar: tuple[Term, ...] = ()
    inputs: str = ""  # the other columns to keep
    known_ahead: str = ""
    keep_rows: tuple[str, str] | None = None  # a column, and what its cells must contain
    unit: str | None = None
    timezones: tuple[str, ...] = ()  # the first that fits the stamps' offsets, if they have any
    country: str | None = None  # where the zone does not tell it
    regions: tuple[tuple[str, str], ...] = ()  # the clients that have holidays of their own, and whose
    clock: str | None = None  # the zone that stamps are written in, where it is not the local one
    stamps_at_end: bool = False
    day_first: bool = False  # where the dates themselves leave it open
    whole_numbers: bool = False  # so a mark within one separates thousands
    step: str | None = None  # of the data set, where it is not the usual hour
    weather: str | None = None  # for a weather table: the name of a quantity whose columns are hours
    capacities: Callable[[Path], dict[str, float]] | None = None  # in kW by client, given the files' folder

    def country_of(self, client: str) -> str | None:
        return dict(self.regions).get(client, self.country)
