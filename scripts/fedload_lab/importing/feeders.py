"""The table of `--feeders`: which feeder each client is on, and perhaps each feeder's rating."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from charset_normalizer import from_path

from fedload.errors import FedloadError, name_some
from fedload.series.readings import Meter
from fedload_lab.importing.names import column_key, folder_names

MAX_BYTES = 64 << 20
_RATING = re.compile(r"rating(?:_in)?(?:_(?P<prefix>[km]?)_?(?:w|va))?")
_KILOWATTS = {"": 1e-3, "k": 1.0, "m": 1e3}
_NO_FEEDER = {"", "na", "n_a", "nan", "none", "null"}  # These are compared as keys, so `-` and `#N/A` count.


@dataclass
class FeederTable:
    feeders: dict[str, str | None] = field(default_factory=dict)  # by the client's id, in lower case
    ratings: dict[str, float] = field(default_factory=dict)  # by feeder
    kilowatts: float | None = None  # the size of the ratings' unit, if the header names one
    _spellings: dict[str, str] = field(default_factory=dict)  # each feeder's name as written, by its key
    _known_ratings: dict[str, float] = field(default_factory=dict)  # those in the data set, by feeder
    _used: set[str] = field(default_factory=set)
    _assigned: dict[str, Meter] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path | None, existing: Collection[Meter] = ()) -> Self:
        """`existing` are the meters of a data set that the table changes."""
        table = cls()
        table._spellings = {column_key(each.feeder): each.feeder for each in existing if each.feeder}
        table._known_ratings = {each.feeder: each.rating for each in existing if each.feeder and each.rating}
        if not path:
            return table
        header, rows = _rows(path)
        rating = next((match for key in header if (match := _RATING.fullmatch(key))), None)
        table.kilowatts = _KILOWATTS.get(rating["prefix"]) if rating else None
        if others := [key for key in header if key not in ("client", "feeder", "", rating and rating[0])]:
            table._notes.append(f"Columns of {path} that were left out: {name_some(others)}.")
        for line, row in rows:
            try:
                table.add(
                    row.get("client", ""), row.get("feeder", ""), row.get(rating[0], "") if rating else ""
                )
            except FedloadError as error:
                raise FedloadError(f"{path}, line {line}: {error}") from None
        return table

    def add(self, client: str, feeder: str, rating: str = "") -> None:
        """A client with no feeder is taken off the one that it has."""
        name = None if column_key(feeder) in _NO_FEEDER else self._name_of(feeder)
        if name and not client:
            raise FedloadError(f"the feeder {feeder!r} has no client.")
        if client and (first := self.feeders.setdefault(client.casefold(), name)) != name:
            raise FedloadError(f"{client} is on both {first or 'no feeder'} and {name or 'no feeder'}.")
        if name and column_key(rating) not in _NO_FEEDER:
            if not re.fullmatch(r"(?=.*[1-9])\d{1,12}(\.\d+|,(?!\d{3}$)\d+)?", rating):
                raise FedloadError(f"the rating {rating!r} is not a number above zero, such as 250.")
            if self.ratings.setdefault(name, value := float(rating.replace(",", "."))) != value:
                raise FedloadError(f"{name} has two ratings.")

    def assign(self, client: str, meter: Meter) -> Meter:
        """The meter on its feeder. A rating belongs to the feeder, so every meter on it gets the same."""
        ids = [id for id in map(str.casefold, (meter.source_id or client, client)) if id in self.feeders]
        self._used.update(ids[:1])
        feeder = self.feeders[ids[0]] if ids else meter.feeder
        if (rating := self.ratings.get(feeder or "")) and self.kilowatts:
            rating *= self.kilowatts / (1000 if meter.unit == "MW" else 1)
        self._assigned[client] = meter.on_feeder(feeder, rating or self._known_ratings.get(feeder or ""))
        return self._assigned[client]

    def notes(self) -> list[str]:
        """Call this after every client has been assigned."""
        if self.feeders and not self._used:
            clients = name_some(sorted(self._assigned))
            raise FedloadError(f"The table of feeders names none of the clients, which are {clients}.")
        counts = Counter(
            (each.feeder, each.rating, each.unit) for each in self._assigned.values() if each.feeder
        )
        sizes = [
            f"{name} ({count:,} clients{f', rated {rating:,g} {unit}' if rating else ''})"
            for (name, rating, unit), count in sorted(counts.items(), key=lambda item: item[0][0])
        ]
        notes = [*self._notes, *[f"Feeders: {name_some(sizes, 10)}."] * bool(self.feeders and sizes)]
        if counts and (off := [client for client, meter in self._assigned.items() if not meter.feeder]):
            notes.append(f"On no feeder, and so in no feeder's sum: {name_some(off)}.")
        if unknown := sorted(self.feeders.keys() - self._used):
            notes.append(
                f"The table of feeders also names {name_some(unknown)}, which have no readings here."
            )
        return notes

    def _name_of(self, feeder: str) -> str:
        """A feeder's name becomes a folder's in a run, so it is made safe as a client's id is."""
        if (first := self._spellings.setdefault(column_key(feeder), feeder)) != feeder:
            raise FedloadError(f"the feeders {first!r} and {feeder!r} differ only in case or punctuation.")
        name = folder_names([feeder])[feeder]
        if (
            name != feeder
            and (note := f"The feeder {feeder!r} is {name}, to be safe as a folder.") not in self._notes
        ):
            self._notes.append(note)
        return name


def _rows(path: Path) -> tuple[list[str], list[tuple[int, dict[str, str]]]]:
    if path.stat().st_size > MAX_BYTES:
        raise FedloadError(f"{path} is larger than {MAX_BYTES >> 20} MiB.")
    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    for separator in ";\t|,":
        try:
            rows = list(
                csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            )
        except csv.Error:
            continue
        for number, row in enumerate(rows):
            if {"client", "feeder"} <= set(header := [column_key(cell) for cell in row]):
                body = [each for each in enumerate(rows[number + 1 :], number + 2) if each[1] != row]
                if wide := [line for line, cells in body if any(cells[len(header) :])]:
                    raise FedloadError(f"{path}, line {wide[0]}: it has more cells than the header.")
                return header, [
                    (n, dict(zip(header, map(str.strip, cells), strict=False))) for n, cells in body
                ]
    raise FedloadError(f"{path} must be a CSV file with the columns client and feeder.")
