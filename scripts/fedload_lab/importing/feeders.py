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
_RATING = re.compile(r"rating(?:_in)?(?:_(?P<prefix>[km]?)(?:w|va))?")
_KILOWATTS = {"": 1e-3, "k": 1.0, "m": 1e3}


@dataclass
class FeederTable:
    feeders: dict[str, str] = field(default_factory=dict)  # by the client's id, in lower case
    ratings: dict[str, float] = field(default_factory=dict)  # by feeder
    kilowatts: float | None = None  # the size of the ratings' unit, if the header names one
    _spellings: dict[str, str] = field(default_factory=dict)  # each feeder's name, by its lower case
    _used: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, path: Path | None) -> Self:
        table = cls()
        if not path:
            return table
        header, rows = _rows(path)
        rating = next((match for key in header if (match := _RATING.fullmatch(key))), None)
        table.kilowatts = _KILOWATTS.get(rating["prefix"]) if rating else None
        for line, row in rows:
            try:
                table.add(
                    row.get("client", ""), row.get("feeder", ""), row.get(rating[0], "") if rating else ""
                )
            except FedloadError as error:
                raise FedloadError(f"{path}, line {line}: {error}") from None
        return table

    def add(self, client: str, feeder: str, rating: str = "") -> None:
        if not feeder:
            return
        if not client:
            raise FedloadError(f"the feeder {feeder!r} has no client.")
        name = folder_names([feeder])[feeder]  # A feeder's name becomes a folder's in a run.
        if (first := self._spellings.setdefault(feeder.casefold(), feeder)) != feeder:
            raise FedloadError(f"the feeders {first!r} and {feeder!r} differ only in case.")
        if (first := self.feeders.setdefault(client.casefold(), name)) != name:
            raise FedloadError(f"{client} is on both {first} and {name}.")
        if rating:
            if not re.fullmatch(r"(?=.*[1-9])\d{1,12}(\.\d+|,(?!\d{3}$)\d+)?", rating):
                raise FedloadError(f"the rating {rating!r} is not a number above zero, such as 250.")
            if self.ratings.setdefault(name, value := float(rating.replace(",", "."))) != value:
                raise FedloadError(f"{name} has two ratings.")

    def assign(self, client: str, meter: Meter) -> Meter:
        """The meter on its feeder. One that the table does not list stays as it is."""
        if not (
            ids := [id for id in map(str.casefold, (meter.source_id or client, client)) if id in self.feeders]
        ):
            return meter
        self._used.add(ids[0])
        feeder = self.feeders[ids[0]]
        rating = self.ratings.get(feeder)
        if rating and self.kilowatts:
            rating *= self.kilowatts / (1000 if meter.unit == "MW" else 1)
        return meter.on_feeder(feeder, rating)

    def notes(self, clients: Collection[str]) -> list[str]:
        """Call this after every client has been assigned."""
        if not self.feeders:
            return []
        if not self._used:
            raise FedloadError(
                f"The table of feeders names none of the clients, which are {name_some(sorted(clients))}."
            )
        counts = Counter(self.feeders[id] for id in self._used)
        sizes = [f"{name} ({count})" for name, count in sorted(counts.items())]
        notes = [f"Feeders, with their clients: {name_some(sizes, 10)}."]
        if unlisted := len(clients) - len(self._used):
            notes.append(f"{unlisted:,} of the clients are not in the table of feeders.")
        if unknown := sorted(self.feeders.keys() - self._used):
            notes.append(
                f"The table of feeders also names {name_some(unknown)}, which have no readings here."
            )
        return notes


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
