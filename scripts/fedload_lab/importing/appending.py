"""`fedload import --append`: new rows and new clients for a data set, or new rows for one client's folder.

A device has no pandas, so the importer is loaded only for files that are not plain `time,power` ones.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedload.errors import FedloadError, name_some
from fedload.series.merging import Correction, merge
from fedload.series.plain_csv import NotPlainError, read_plain_csv
from fedload.series.readings import READINGS_FILE, Meter, Readings, read_meter, read_readings, write_readings
from fedload_lab.importing.append_checks import doubt_about, last_reading
from fedload_lab.importing.feeders import FeederTable
from fedload_lab.importing.names import column_key
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.staging import share_with_container, staged_changes

_KILOWATTS = {"W": 1e-3, "kW": 1.0, "MW": 1e3}


@dataclass
class Appended:
    added: dict[str, int] = field(default_factory=dict)  # how many readings each client gained
    corrections: dict[str, list[Correction]] = field(default_factory=dict)
    new_clients: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unit: str = ""
    end: int = 0  # the time of the latest reading of the clients that the files hold


class _Rows(NamedTuple):
    client: str
    readings: Readings
    is_unit_assumed: bool = False


def append_files(
    paths: Sequence[Path],
    out: Path,
    options: ImportOptions,
    *,
    is_sure: bool = False,
    is_dry_run: bool = False,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Appended:
    """With `is_sure`, rows are taken even if they look misread."""
    if not out.is_dir():
        raise FedloadError(f"{out} holds no data set to append to. Leave out --append to make one.")
    with staged_changes(out) as draft:
        appender = _Appender(out.resolve(), options, is_sure, None if is_dry_run else draft)
        appender.append(paths, draft.parent, progress)
    return appender.appended


class _Appender:
    def __init__(self, root: Path, options: ImportOptions, is_sure: bool, draft: Path | None) -> None:
        self._options, self._is_sure, self._draft = options, is_sure, draft
        self._is_one_client = (root / READINGS_FILE).is_file()
        files = [root / READINGS_FILE] if self._is_one_client else sorted(root.glob(f"[!.]*/{READINGS_FILE}"))
        if not files:
            raise FedloadError(f"{root} holds no data set to append to. Leave out --append to make one.")
        self._folders = {file.parent.name: file.parent for file in files}
        self._meters = {name: read_meter(folder) for name, folder in self._folders.items()}
        self._usual = next(iter(self._meters.values()))
        self._feeders = FeederTable.read(options.feeders, self._meters.values())
        self.appended = Appended(unit=self._usual.unit)

    def append(self, paths: Sequence[Path], scratch: Path, progress: Callable[[str, int, int], None]) -> None:
        done = set[str]()
        for rows in self._rows(paths, scratch, progress):
            done.add(rows.client)
            if self._options.feeder_column:
                self._feeders.add(rows.client, rows.readings.meter.feeder or "")
            self._write(rows.client, self._merged(rows) if rows.client in self._folders else self._new(rows))
        for client in sorted(set(self._folders) - done):
            if self._feeders.assign(client, meter := self._meters[client]) != meter:
                self._write(client, read_readings(self._folders[client]))
        self.appended.notes += self._feeders.notes()

    def _rows(
        self, paths: Sequence[Path], scratch: Path, progress: Callable[[str, int, int], None]
    ) -> Iterator[_Rows]:
        has_options = replace(self._options, feeders=None) != ImportOptions()
        why_not_plain = ""
        if len(paths) == 1 and not has_options:
            try:
                yield self._plain_rows(paths[0])
                return
            except NotPlainError as error:
                why_not_plain = str(error) if error.has_header or not find_spec("pandas") else ""
        if not find_spec("pandas") and (paths or has_options):
            problem = why_not_plain or "--append takes one time,power file here, and no options."
            raise FedloadError(f"{problem} A full install of fedload reads other layouts.")
        try:
            yield from self._imported_rows(paths, scratch, progress) if paths else self._weather_rows()
        except FedloadError as error:
            raise FedloadError(
                f"{why_not_plain} Read as any other table: {error}" if why_not_plain else error
            ) from None

    def _plain_rows(self, path: Path) -> _Rows:
        client = next(iter(self._folders)) if self._is_one_client else path.stem
        if client not in self._folders or not path.is_file():
            raise NotPlainError("Give one file, and the client's own folder as --out.")
        held = read_readings(self._folders[client])
        return _Rows(client, read_plain_csv(path, held.meter, held.start), is_unit_assumed=True)

    def _weather_rows(self) -> Iterator[_Rows]:
        if not self._options.weather:
            return
        from fedload_lab.importing.intake import read_weather

        ahead = (*self._usual.known_ahead, *map(column_key, self._options.known_ahead))
        zone = self._options.timezone or self._usual.timezone
        weather = read_weather(replace(self._options, timezone=zone, known_ahead=ahead), list(self._folders))
        for client, folder in self._folders.items():
            joined = weather.joined(client, read_readings(folder))
            yield _Rows(client, replace(joined, meter=joined.meter.model_copy(update={"known_ahead": ahead})))

    def _imported_rows(
        self, paths: Sequence[Path], scratch: Path, progress: Callable[[str, int, int], None]
    ) -> Iterator[_Rows]:
        from fedload_lab.importing.importer import Importer

        options = replace(self._options, step=self._usual.step, feeders=None)
        if self._options.step not in (None, self._usual.step):
            raise FedloadError(f"The data set has steps of {self._usual.step}, so leave out --step.")
        with closing(Importer(options, scratch, progress, self._usual)) as importer:
            found = importer.clients(paths)
            for name, readings in self._own(dict(found)) if self._is_one_client else found:
                if factor := _KILOWATTS.get(self._usual.unit):
                    power = readings.power * (_KILOWATTS[readings.meter.unit] / factor)
                    readings = replace(readings, columns=readings.columns | {"power": power})
                elif readings.meter.unit != self._usual.unit:
                    raise FedloadError(f"The data set is in {self._usual.unit}, which cannot be imported.")
                yield _Rows(name, readings)
            self.appended.notes += importer.findings.notes

    def _own(self, found: dict[str, Readings]) -> list[tuple[str, Readings]]:
        [client] = self._folders
        if client not in found and len(found) > 1:
            raise FedloadError(f"The files hold {name_some(list(found))}, and not {client}.")
        return [(client, found.get(client) or next(iter(found.values())))]

    def _merged(self, rows: _Rows) -> Readings | None:
        client, held = rows.client, read_readings(self._folders[rows.client])
        try:
            merged = merge(held, rows.readings)
        except FedloadError as error:
            raise FedloadError(f"Nothing was appended. {client}: {error}.") from None
        if not self._is_sure and (doubt := doubt_about(held, rows.readings, rows.is_unit_assumed)):
            raise FedloadError(
                f"Nothing was appended. {client}: {doubt}. If the file is right, add --overwrite."
            )
        self.appended.added[client] = merged.added
        self.appended.end = max(self.appended.end, last_reading(merged.readings))
        if merged.corrections:
            self.appended.corrections[client] = merged.corrections
        new_inputs = [
            name
            for name in rows.readings.meter.known_ahead
            if name in merged.readings.columns.keys() - held.columns
        ]
        meter = held.meter.model_copy(update={"known_ahead": (*held.meter.known_ahead, *new_inputs)})
        is_changed = self._feeders.assign(client, meter) != held.meter or merged.has_changed
        return replace(merged.readings, meter=meter) if is_changed else None

    def _new(self, rows: _Rows) -> Readings:
        client, readings, meter = rows.client, rows.readings, rows.readings.meter
        if alike := [name for name in self._folders if name.casefold() == client.casefold()]:
            raise FedloadError(f"The files have the client {client}, and the data set has {alike[0]}.")
        if len(self._folders) == 1 and client not in self._options.clients:
            [folder] = self._folders.values()
            raise FedloadError(
                f"The files have the client {client}. To add it, name it with --client. "
                f"If its rows are those of {folder.name}, give --out {folder}."
            )
        if (readings.start - read_readings(next(iter(self._folders.values()))).start) % readings.step:
            raise FedloadError(f"The steps of {client} start at other times than the data set's.")
        update: dict[str, object] = {"unit": self._usual.unit}
        # Stamps with an offset do not name the home's calendar, so it is taken to be the fleet's.
        if not self._options.timezone and "/" not in meter.timezone:
            zone, country = Counter(_calendar(each) for each in self._meters.values()).most_common(1)[0][0]
            update |= {"timezone": zone, "country": self._options.country or country}
        self.appended.new_clients.append(client)
        self.appended.added[client] = int(np.count_nonzero(~np.isnan(readings.power)))
        return replace(readings, meter=meter.model_copy(update=update))

    def _write(self, client: str, readings: Readings | None) -> None:
        if not readings:
            return
        readings = replace(readings, meter=self._feeders.assign(client, readings.meter))
        if self._draft:
            write_readings(folder := self._draft if self._is_one_client else self._draft / client, readings)
            share_with_container(folder)


def _calendar(meter: Meter) -> tuple[str, str | None]:
    return meter.timezone, meter.country
