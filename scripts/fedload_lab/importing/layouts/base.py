"""How a publisher's layout is described."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Term(NamedTuple):
    """A column or a channel that is added into the target."""

    pattern: str
    sign: int = 1
    empty_is_zero: bool | None = False  # None leaves that to how the readings are filled

    @property
    def key(self) -> str:
        """Among a client's columns, where an input may have the same name."""
        return f"term {self.pattern}"

    def named(self, name: str) -> "Term":
        """One of several like it, such as a tariff."""
        return self._replace(pattern=f"{self.pattern} {name}")


MAIN = Term("load", empty_is_zero=None)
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
    places: tuple[tuple[str, str], ...] = ()  # a word in a file's or its folder's name, and that place's zone
    shared_offsets: tuple[int, ...] = ()  # in seconds: those that homes of any zone may be stamped with
    needs_timezone: bool = False  # whether the user must give it
    country: str | None = None  # where the zone does not tell it; empty where it is unknown
    regions: tuple[tuple[str, str], ...] = ()  # the clients that have holidays of their own, and whose
    clock: str | None = None  # the zone that stamps are written in, where it is not the local one
    stamps_at_end: bool = False
    day_first: bool = False  # where the dates themselves leave it open
    whole_numbers: bool = False  # so a mark within one separates thousands
    step: str | None = (
        None  # of the data set, where it is not the usual hour; coarser readings keep their own
    )
    weather: str | None = None  # for a weather table: the name of a quantity whose columns are hours
    capacities: Callable[[Path], dict[str, float]] | None = None  # in kW by client, given the files' folder

    def zone_by_name(self, path: Path) -> str | None:
        names = (re.sub("[^a-z]", "", name.lower()) for name in (path.name, path.absolute().parent.name))
        return next((zone for name in names for word, zone in self.places if word in name), None)

    def country_of(self, client: str) -> str | None:
        return dict(self.regions).get(client, self.country)
