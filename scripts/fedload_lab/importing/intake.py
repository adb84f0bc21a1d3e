"""The first half of an import: every file's rows, in a spool for the loads and one for the weather."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from fedload.errors import FedloadError, name_some
from fedload_lab.importing.extraction import Extraction
from fedload_lab.importing.findings import Findings
from fedload_lab.importing.labels import is_among
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import find_files, naming_damage, open_tables
from fedload_lab.importing.spool import Source, Spool
from fedload_lab.importing.table import Table
from fedload_lab.importing.vocabulary import WEATHER, has_word
from fedload_lab.importing.weather import Weather

Progress = Callable[[str, int, int], None]  # Its arguments are the activity, the amount done and the total.


class Intake:
    def __init__(
        self, options: ImportOptions, scratch: Path | None, findings: Findings, progress: Progress
    ) -> None:
        self.loads, self.weather = Spool(scratch), Spool(scratch)
        self.sources: list[Source] = []  # the tables of load, without those of weather
        self.weather_names_clients = True  # whether a station with a client's id may be that client's own
        self._options = options
        self._findings = findings
        self._progress = progress
        self._tables_by_client: dict[str, Path] = {}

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
        self._require_named_labels()
        if not self.loads.clients():
            raise FedloadError(
                f"No readings of load or solar output were found in {name_some(list(map(str, paths)))}."
            )
        self.read_weather()

    def read_weather(self) -> None:
        files = find_files([self._options.weather]) if self._options.weather else []
        for table in (table for file in files for table in open_tables(file)):
            list(self._extract(Extraction(table, self._weather_options(), table.path.stem, is_weather=True)))

    def close(self) -> None:
        self.loads.close()
        self.weather.close()

    def _extract(self, extraction: Extraction) -> Iterator[int]:
        table, columns = extraction.table, extraction.columns
        with naming_damage(table.path):
            yield from extraction.into(self.weather if extraction.is_weather else self.loads)
        self._findings.note(extraction.describe())
        if columns.left_out:
            self._findings.note(f"Columns left out: {table.names(columns.left_out)}.")
        if extraction.is_weather:
            # GEFCom numbers both zones and stations from 1, so equal ids mean nothing.
            self.weather_names_clients &= not extraction.layout.weather
        else:
            self.sources.append(extraction.source)

    def _require_named_labels(self) -> None:
        """Refuses a label that no row has. After a typo, export would be added to the load."""
        found = dict.fromkeys(
            label for source in self.sources for labels in source.labels for label in labels
        )
        for label in self._options.import_rows + self._options.export_rows:
            if not is_among([label], found):
                known = name_some([repr(each) for each in found], 20) or "none"
                raise FedloadError(f"No row has the label {label!r}. The labels are: {known}.")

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
        """The client's id, for a table with no column of ids."""
        if pattern := self._options.id_from_path:
            match = re.search(pattern, table.path.as_posix())
            return (match and match[1]) or table.refuse(
                f"--id-from-path {pattern!r} finds no id in this path."
            )
        return table.part or (table.path.resolve().parent.name if by_folder else table.path.stem)

    def _weather_options(self) -> ImportOptions:
        """The options for weather tables. They leave out the options that name the readings' columns."""
        options, zones = self._options, self.sources[0].layout.timezones if self.sources else ()
        return ImportOptions(
            timezone=options.timezone or next(iter(zones), None),
            clock=options.weather_clock,
            dates=options.dates,
            missing=options.missing,
        )


def read_weather(options: ImportOptions, clients: Sequence[str]) -> Weather:
    """The weather of `options` alone, for readings that are imported already."""
    with closing(Intake(options, None, Findings(), lambda *_: None)) as intake:
        intake.read_weather()
        return Weather(intake.weather, clients, intake.weather_names_clients, options)
