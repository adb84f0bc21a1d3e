"""An import from files to each client's readings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fedload.errors import FedloadError, name_some
from fedload.hashing import sha256
from fedload.series.calendar import country_of
from fedload.series.readings import TARGET, Meter, Readings
from fedload.series.times import format_duration, parse_duration
from fedload_lab.importing.assembly import choose_grid, target_in_kilowatts
from fedload_lab.importing.extraction import Extraction
from fedload_lab.importing.findings import ClientFindings, Findings
from fedload_lab.importing.intervals import most_common
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.names import column_key, folder_names
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import find_files, naming_damage, open_tables
from fedload_lab.importing.spool import Source, Spool
from fedload_lab.importing.table import Table
from fedload_lab.importing.timeline import read_timeline
from fedload_lab.importing.vocabulary import WEATHER, has_word
from fedload_lab.importing.weather import Weather

DEFAULT_STEP = "1h"
Progress = Callable[[str, int, int], None]  # what is being done, how much of it, and of how much


class Importer:
    def __init__(self, options: ImportOptions, scratch: Path | None, progress: Progress) -> None:
        self.findings = Findings()
        self._options = replace(options, known_ahead=tuple(map(column_key, options.known_ahead)))
        self._progress = progress
        self._loads, self._weather = Spool(scratch), Spool(scratch)
        self._sources: list[Source] = []
        self._capacities = cache(_capacities)
        self._tables_by_client: dict[str, Path] = {}
        self._weather_names_clients = True

    def read(self, paths: Sequence[Path]) -> None:
        weather_files = find_files([self._options.weather]) if self._options.weather else []
        named_weather = {file.path.resolve() for file in weather_files}
        files = [file for file in find_files(paths) if file.path.resolve() not in named_weather]
        # Where every file has the same name, its folder is what tells the clients apart.
        by_folder = len(files) > 1 and len({file.path.name for file in files}) == 1
        rows = 0
        for number, file in enumerate(files):
            for table in open_tables(file):
                extraction = Extraction(
                    table, self._options, self._client_of(table, by_folder), is_weather=False
                )
                self._require_its_own_client(extraction)
                for count in self._extract(extraction):
                    rows += count
                    self._progress(f"reading {file.path.name}, {rows:,} rows", number, len(files))
        if not self._loads.clients():
            raise FedloadError(
                f"No readings of load or solar output were found in {name_some(list(map(str, paths)))}."
            )
        for table in (table for file in weather_files for table in open_tables(file)):
            list(self._extract(Extraction(table, self._weather_options(), table.path.stem, is_weather=True)))

    def clients(self) -> Iterator[tuple[str, Readings]]:
        """By folder name. Completes the findings as it goes."""
        ids = self._chosen_ids()
        names = folder_names(ids)
        weather = Weather(self._weather, ids, self._weather_names_clients, self._options)
        if len(weather.stations) > 1 and not weather.by_client:
            self.findings.note(f"The weather is the mean of {len(weather.stations)} stations.")
        filled = set().union(*map(self._loads.filled_columns, ids))
        inputs = [
            name
            for name in dict.fromkeys(name for source in self._sources for name in source.inputs)
            if name in filled
        ]
        if clashing := set(weather.columns) & set(inputs):
            raise FedloadError(f"The readings and the weather both have a column {clashing.pop()!r}.")
        meter = self._shared_meter([*inputs, *weather.columns])
        empty = []
        for number, id in enumerate(ids):
            self._progress(f"resampling {names[id]}", number, len(ids))
            if readings := self._assemble(id, names[id], meter, inputs, weather):
                yield names[id], readings
            else:
                empty.append(id)
        if not self.findings.clients:
            raise FedloadError(f"No client has a whole {meter.step} of readings: {name_some(empty)}.")
        if empty:
            self.findings.note(f"Left out, with no whole {meter.step} of readings: {name_some(empty, 20)}.")
        if renamed := [f"{id!r} is {name}" for id, name in names.items() if id != name]:
            self.findings.note(f"Renamed to be safe as folders: {name_some(renamed)}.")
        self.findings.check_sufficiency()

    def close(self) -> None:
        self._loads.close()
        self._weather.close()

    def _extract(self, extraction: Extraction) -> Iterator[int]:
        table, columns = extraction.table, extraction.columns
        with naming_damage(table.path):
            yield from extraction.into(self._weather if extraction.is_weather else self._loads)
        self.findings.note(extraction.describe())
        if columns.left_out:
            self.findings.note(f"Columns left out: {table.names(columns.left_out)}.")
        if extraction.is_weather:
            self._weather_names_clients &= not extraction.layout.weather  # GEFCom numbers both from 1
        else:
            self._sources.append(extraction.source)

    def _require_its_own_client(self, extraction: Extraction) -> None:
        table, client = extraction.table, extraction.default_client
        if extraction.is_weather:
            return
        if extraction.columns.clients and has_word(table.path.stem, WEATHER):
            table.refuse("its name says weather, but it is among the readings. Give it as --weather.")
        if client and not self._options.id_from_path:
            first = self._tables_by_client.setdefault(client, table.path)
            if first.resolve() != table.path.resolve():
                table.refuse(
                    f"it and {first} would both be the client {client!r}. "
                    "Say which is whose with --id-from-path."
                )

    def _client_of(self, table: Table, by_folder: bool) -> str:
        """For a table with no column of ids."""
        if pattern := self._options.id_from_path:
            match = re.search(pattern, table.path.as_posix())
            return (match and match[1]) or table.refuse(
                f"--id-from-path {pattern!r} finds no id in this path."
            )
        return table.part or (table.path.resolve().parent.name if by_folder else table.path.stem)

    def _weather_options(self) -> ImportOptions:
        """Options that name the readings' columns say nothing of the weather's."""
        options, first = self._options, self._sources[0]
        return ImportOptions(
            timezone=options.timezone or next(iter(first.layout.timezones), None),
            clock=options.weather_clock,
            dates=options.dates,
            missing=options.missing,
        )

    def _chosen_ids(self) -> list[str]:
        ids, options = self._loads.clients(), self._options
        if unknown := sorted(set(options.clients) - set(ids)):
            raise FedloadError(f"There is no client {name_some(unknown)}. There are {name_some(ids)}.")
        ids = sorted(set(options.clients)) or ids
        # By hash, so that a sample is the same every time and a larger one contains a smaller.
        return sorted(sorted(ids, key=lambda id: sha256(id.encode(errors="replace")))[: options.sample])

    def _shared_meter(self, columns: list[str]) -> Meter:
        layouts = {source.layout for source in self._sources}
        if unknown := [name for name in self._options.known_ahead if name not in columns]:
            raise FedloadError(
                f"--known-ahead names {unknown[0]!r}, but the columns are: {', '.join(columns) or 'none'}."
            )
        ahead = [
            name
            for name in columns
            if name in self._options.known_ahead
            or any(re.fullmatch(layout.known_ahead, name) for layout in layouts)
        ]
        if columns:
            afterwards = [name for name in columns if name not in ahead]
            self.findings.note(
                f"Inputs known in advance: {name_some(ahead) or 'none'}. "
                f"Known only afterwards: {name_some(afterwards) or 'none'}."
            )
        sizes = [
            unit.kilo
            for id in self._loads.clients()
            for channel in self._loads.channels(id)
            for _, unit in channel.terms
        ]
        step = max(parse_duration(self._options.step or layout.step or DEFAULT_STEP) for layout in layouts)
        return Meter(
            timezone="UTC",
            unit="MW" if min(sizes) >= 1000 else "kW",
            step=format_duration(step),
            known_ahead=tuple(ahead),
        )

    def _assemble(
        self, id: str, name: str, meter: Meter, inputs: list[str], weather: Weather
    ) -> Readings | None:
        dropped: Counter[str] = Counter()
        channels = self._loads.channels(id)
        if not (timeline := read_timeline(self._loads, id, self._options, dropped)):
            return None
        kilowatts = 1000 if meter.unit == "MW" else 1
        target = target_in_kilowatts(id, timeline, channels, self._options.cumulative) / kilowatts
        grid = choose_grid(id, timeline, parse_duration(meter.step))
        power = timeline.resample(target, grid, partial=False)
        present = np.flatnonzero(~np.isnan(power))
        if not present.size:
            return None
        slots = (timeline.starts - grid.start) // grid.step
        dropped["in an incomplete step"] += int((np.isnan(power[slots]) & ~np.isnan(target)).sum())

        columns = {TARGET: power}
        for column in inputs:
            values = timeline.columns.get(column)
            columns[column] = (
                power * np.nan if values is None else timeline.resample(values, grid, partial=True)
            )
        columns |= weather.on(id, grid)
        span = slice(present[0], None if self._options.keep_future else present[-1] + 1)
        if any(np.isnan(columns[column][span]).all() for column in weather.columns):
            self.findings.note("Some clients have no weather at all in their span.")
        capacity = self._capacities(channels[0].source.layout, channels[0].source.path.parent).get(id)
        own = {
            "timezone": timeline.timezone,
            "country": self._options.country
            or channels[0].source.layout.country
            or country_of(timeline.timezone),
            "capacity": capacity and capacity / kilowatts,
            "source_id": id if id != name else None,
        }
        readings = Readings(
            meter.model_copy(update=own),
            grid.start + int(present[0]) * grid.step,
            {column: values[span] for column, values in columns.items()},
        )
        self.findings.clients[name] = ClientFindings.of(readings, most_common(timeline.durations), dropped)
        return readings


def _capacities(layout: FileLayout, folder: Path) -> dict[str, float]:
    with naming_damage(folder):
        return layout.capacities(folder) if layout.capacities else {}
