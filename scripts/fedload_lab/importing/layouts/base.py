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
    empty_is_zero: bool | None = False  # None decides it from the pattern of empty cells.

    @property
    def key(self) -> str:
        """The term's name among a client's columns. The prefix keeps it apart from an input's name."""
        return f"term {self.pattern}"

    def named(self, name: str) -> "Term":
        """A copy under a longer name, for one of several such terms, as with tariffs."""
        return self._replace(pattern=f"{self.pattern} {name}")


MAIN = Term("load", empty_is_zero=None)
# Export is often empty at night, or before the panels were installed.
EXPORTED = Term("export", sign=-1, empty_is_zero=True)


@dataclass(frozen=True)
class FileLayout:
    """A publisher's file layout. Whatever it leaves out is worked out from the table itself.

    Columns are named by regular expressions over their keys: lower case, with `_` between words.
    """

    name: str
    signature: tuple[str, ...]  # the columns by which it is recognized
    exact: bool = False  # whether the signature must be the whole header, because its words are common
    client: str | None = None
    time: tuple[str, ...] = ()
    channel: str | None = None  # a column that says which term a row holds
    use: tuple[Term, ...] = ()
    solar: tuple[Term, ...] = ()
    inputs: str = ""  # the other columns to keep
    known_ahead: str = ""
    keep_rows: tuple[str, str] | None = None  # a column, and what its cells must contain
    unit: str | None = None
    timezones: tuple[str, ...] = ()  # Of these zones, the first that fits the stamps' offsets is taken.
    places: tuple[tuple[str, str], ...] = ()  # a word in a file's or its folder's name, and that place's zone
    shared_offsets: tuple[int, ...] = ()  # offsets, in seconds, that homes in any zone may be stamped with
    needs_timezone: bool = False  # whether the user must give the time zone
    # The country is set if the zone does not tell it, and is empty if it is unknown.
    country: str | None = None
    # The clients that have their own holidays, each with its region.
    regions: tuple[tuple[str, str], ...] = ()
    clock: str | None = None  # the zone that stamps are written in, where it is not the local one
    stamps_at_end: bool = False
    day_first: bool = False  # whether an ambiguous date has its day first
    whole_numbers: bool = False  # whether all values are whole, so that a dot or comma separates thousands
    # This is the data set's step, if it is not the usual hour. Coarser readings keep their own interval.
    step: str | None = None
    # A weather table sets this. It names the quantity, if the table has a column for each hour.
    weather: str | None = None
    # This function takes the files' folder, and returns each client's capacity in kW.
    capacities: Callable[[Path], dict[str, float]] | None = None

    def zone_by_name(self, path: Path) -> str | None:
        names = (re.sub("[^a-z]", "", name.lower()) for name in (path.name, path.absolute().parent.name))
        return next((zone for name in names for word, zone in self.places if word in name), None)

    def country_of(self, client: str) -> str | None:
        return dict(self.regions).get(client, self.country)
