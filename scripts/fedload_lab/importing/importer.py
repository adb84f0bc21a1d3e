"""An import from files to each client's readings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fedload.basics import HOUR
from fedload.errors import FedloadError, name_some
from fedload.hashing import sha256
from fedload.series.calendar import country_of
from fedload.series.readings import MAX_STEPS, TARGET, Meter, Readings
from fedload.series.times import format_duration, parse_duration
from fedload_lab.importing.assembly import choose_grid, target_in_kilowatts
from fedload_lab.importing.feeders import FeederTable
from fedload_lab.importing.findings import ClientFindings, Findings
from fedload_lab.importing.intake import Intake, Progress
from fedload_lab.importing.intervals import most_common
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.names import column_key, folder_names
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import naming_damage
from fedload_lab.importing.spool import Source
from fedload_lab.importing.timeline import read_timeline
from fedload_lab.importing.weather import Weather

DEFAULT_STEP = "1h"


class Importer:
    def __init__(
        self, options: ImportOptions, scratch: Path | None, progress: Progress, continues: Meter | None = None
    ) -> None:
        """`continues` is a meter whose readings the files add to. Its inputs known in advance stay so."""
        self.findings = Findings()
        self._continues = continues
        self._options = replace(options, known_ahead=tuple(map(column_key, options.known_ahead)))
        self._progress = progress
        self._intake = Intake(self._options, scratch, self.findings, progress)
        self._capacities = cache(_capacities)

    def clients(self, paths: Sequence[Path]) -> Iterator[tuple[str, Readings]]:
        """Yields each client's folder name and readings, and completes the findings as it goes."""
        feeders = FeederTable.read(self._options.feeders)
        self._intake.read(paths)
        for source in self._intake.sources:
            for id, feeder in sorted(each for each in source.feeders if each[1]):
                feeders.add(id, feeder)
        ids = self._chosen_ids()
        names = folder_names(ids)
        ahead = self._options.known_ahead + (self._continues.known_ahead if self._continues else ())
        weather = Weather(
            self._intake.weather,
            ids,
            self._intake.weather_names_clients,
            replace(self._options, known_ahead=ahead),
        )
        if len(weather.stations) > 1 and not weather.by_client:
            self.findings.note(f"The weather is the mean of {len(weather.stations)} stations.")
        filled = set().union(*map(self._intake.loads.filled_columns, ids))
        inputs = [
            name
            for name in dict.fromkeys(name for source in self._intake.sources for name in source.inputs)
            if name in filled
        ]
        if clashing := set(weather.columns) & set(inputs):
            raise FedloadError(f"The readings and the weather both have a column {clashing.pop()!r}.")
        meter = self._shared_meter([*inputs, *weather.columns])
        empty = []
        for number, id in enumerate(ids):
            self._progress(f"resampling {names[id]}", number, len(ids))
            if readings := self._assemble(id, names[id], meter, inputs, weather):
                if self._continues:
                    readings = weather.joined(id, readings)
                yield names[id], replace(readings, meter=feeders.assign(names[id], readings.meter))
            else:
                empty.append(id)
        for source in self._intake.sources:
            for note in source.notes:
                self.findings.note(note)
        if not self.findings.clients:
            raise FedloadError(f"No client has a whole {meter.step} of readings: {name_some(empty)}.")
        if empty:
            self.findings.note(f"Left out, with no whole {meter.step} of readings: {name_some(empty, 20)}.")
        if renamed := [f"{id!r} is {name}" for id, name in names.items() if id != name]:
            self.findings.note(f"Renamed to be safe as folders: {name_some(renamed)}.")
        if not self._continues:
            self.findings.notes += feeders.notes()
            self.findings.check_sufficiency()

    def close(self) -> None:
        self._intake.close()

    def _chosen_ids(self) -> list[str]:
        ids, options = self._intake.loads.clients(), self._options
        if unknown := sorted(set(options.clients) - set(ids)):
            raise FedloadError(f"There is no client {name_some(unknown)}. There are {name_some(ids)}.")
        ids = sorted(set(options.clients)) or ids
        # Ids are chosen by hash, so a sample is the same every time, and a larger one contains a smaller.
        return sorted(sorted(ids, key=lambda id: sha256(id.encode(errors="replace")))[: options.sample])

    def _shared_meter(self, columns: list[str]) -> Meter:
        layouts = {source.layout for source in self._intake.sources}
        if unknown := [name for name in self._options.known_ahead if name not in columns]:
            raise FedloadError(
                f"--known-ahead names {unknown[0]!r}, but the columns are: {', '.join(columns) or 'none'}."
            )
        ahead = [
            name
            for name in columns
            if name in self._options.known_ahead
            or (self._continues and name in self._continues.known_ahead)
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
            for id in self._intake.loads.clients()
            for channel in self._intake.loads.channels(id)
            for _, unit in channel.terms
        ]
        step = max(self._step_for(source) for source in self._intake.sources)
        return Meter(
            timezone="UTC",
            unit="MW" if min(sizes) >= 1000 else "kW",
            step=format_duration(step),
            known_ahead=tuple(ahead),
        )

    def _step_for(self, source: Source) -> int:
        if self._options.step or not source.layout.step:
            return parse_duration(self._options.step or DEFAULT_STEP)
        own = parse_duration(source.layout.step)
        return source.interval if own < source.interval <= HOUR and HOUR % source.interval == 0 else own

    def _assemble(
        self, id: str, name: str, meter: Meter, inputs: list[str], weather: Weather
    ) -> Readings | None:
        dropped: Counter[str] = Counter()
        channels = self._intake.loads.channels(id)
        if not (timeline := read_timeline(self._intake.loads, id, self._options, dropped)):
            return None
        kilowatts = 1000 if meter.unit == "MW" else 1
        target = target_in_kilowatts(timeline) / kilowatts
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
        # The empty rows at the end are kept, since they show that readings are overdue.
        if self._options.keep_future:
            empty = min(max((timeline.last_row - grid.start) // grid.step - grid.length, 0), MAX_STEPS)
            columns = {
                column: np.append(values, np.full(empty, np.nan)) for column, values in columns.items()
            }
        span = slice(present[0], None if self._options.keep_future else present[-1] + 1)
        if any(np.isnan(columns[column][span]).all() for column in weather.columns):
            self.findings.note("Some clients have no weather at all in their span.")
        capacity = self._capacities(channels[0].source.layout, channels[0].source.path.parent).get(id)
        # If the file's country is unknown, the time zone decides it only when the user gave that zone.
        stated = channels[0].source.layout.country_of(id)
        country = (
            country_of(timeline.timezone)
            if stated is None or (not stated and self._options.timezone)
            else stated
        )
        own = {
            "timezone": timeline.timezone,
            "country": self._options.country or country or None,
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
