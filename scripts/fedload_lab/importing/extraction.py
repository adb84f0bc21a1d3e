"""One table's rows, parsed and sorted into the spool by client."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedload.basics import Floats, Indices
from fedload.series.readings import TARGET
from fedload_lab.importing.columns import EXPORT_WORDS, IMPORT_WORDS, find_columns, target_terms
from fedload_lab.importing.layouts import ANY_TABLE, recognize
from fedload_lab.importing.layouts.base import Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import NumberReader
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, OFFSET, Channel, Source, Spool
from fedload_lab.importing.stamps import StampReader, Stamps
from fedload_lab.importing.table import Table
from fedload_lab.importing.time_columns import has_word
from fedload_lab.importing.units import UNITS, Unit, split_unit


def term_column(term: Term) -> str:
    """Kept apart from an input of the same name, which is not converted to the target's unit."""
    return f" {term.name}"


class Extraction:
    def __init__(self, table: Table, options: ImportOptions, default_client: str, is_weather: bool) -> None:
        self.table = table
        self.layout = layout = recognize(table.keys) or ANY_TABLE
        self.is_weather = is_weather or bool(layout.weather)
        if not any(map(any, table.sample)):
            table.refuse("there are no rows below the header.")
        self.columns = columns = find_columns(table, layout, options, self.is_weather)
        self._options = options
        self._default_client = default_client
        self._numbers = NumberReader.of(table, columns.numeric, options, layout.whole_numbers)
        self._stamps = StampReader(table, columns.time, options.dates, layout.day_first)
        self._slot_name = layout.weather or column_key(table.path.stem)
        self.source = Source(
            table.path,
            layout,
            clock=options.clock
            or layout.clock
            or ("UTC" if columns.time.in_utc else options.timezone or next(iter(layout.timezones), None)),
            timezone=options.timezone or table.timezone,
            stamps_at_end=options.stamps == "end"
            if options.stamps
            else layout.stamps_at_end or columns.time.at_end,
            inputs=[self._slot_name]
            if self.is_weather and columns.time.slots
            else list(columns.inputs.values()),
        )

    def into(self, spool: Spool) -> Iterator[int]:
        """Yields the number of rows as each chunk is done."""
        filter_column = [self.table.keys.index(self.layout.keep_rows[0])] if self.layout.keep_rows else []
        for chunk in self.table.chunks(self.columns.text + filter_column, self._numbers.decimal):
            if self.layout.keep_rows:
                chunk = chunk[chunk[filter_column[0]].str.contains(self.layout.keep_rows[1], case=False)]
            chunk, stamps = self._stamped_rows(chunk)
            values = {column: self._numbers.read(chunk[column]) for column in self.columns.numeric}
            for (client, channel, unit), rows in self._groups(chunk):
                self._add(
                    spool,
                    client,
                    channel,
                    unit,
                    Stamps(stamps.clock[rows], stamps.offset[rows], False),
                    values,
                    rows,
                )
            yield len(chunk)

    def describe(self) -> str:
        """How the table was read, so that a wrong guess does not pass unseen."""
        columns, header = self.columns, self.table.header
        if self.layout.signature:
            what = self.layout.name
        elif self.is_weather:
            what = "weather"
        elif columns.clients:
            what = "a column for each client"
        else:
            terms = " less ".join(repr(header[column]) for column in columns.terms) or "a day in each row"
            holder = "file" if columns.client is None else repr(header[columns.client])
            what = f"{terms}, with a client for each {holder}"
        side = "end" if self.source.stamps_at_end else "start"
        return f"Read as {what}; a stamp is its interval's {side}."

    def _stamped_rows(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Stamps]:
        stamps = self._stamps.read(chunk)
        if stamps.has_2400 and not self._options.stamps:
            self.source.stamps_at_end = True
        stamped = ~np.isnan(stamps.clock)
        if not self.source.clock and np.isnan(stamps.offset[stamped]).any():
            self.table.refuse(
                "its stamps do not say their time zone. Add --timezone, such as Europe/London or UTC."
            )
        if stamped.all():
            return chunk, stamps
        unstamped = chunk[~stamped]
        for line, row in unstamped[unstamped[self.columns.numeric].notna().any(axis=1)].iterrows():
            self._require_no_reading(line, row.dropna().astype(str).str.strip())
        return chunk[stamped], Stamps(stamps.clock[stamped], stamps.offset[stamped], stamps.has_2400)

    def _require_no_reading(self, line: object, cells: pd.Series) -> None:
        """A row with no stamp may be a repeated header or a total. Any other would be lost."""
        cells = cells[cells != ""]
        stamp = " ".join(cells.get(column, "") for column in self.columns.time.used).strip()
        is_header = stamp == " ".join(self.table.header[column] for column in self.columns.time.used)
        if not (cells.empty or is_header or re.match(r"(?i)(grand )?total|sum", cells.iloc[0])):
            problem = f"{stamp[:60]!r} is not a date and time" if stamp else "a reading has no stamp"
            self.table.refuse(f"{problem}.", line)

    def _groups(self, chunk: pd.DataFrame) -> Iterator[tuple[tuple[str, str, str], Indices]]:
        """The rows of each client, channel and unit."""
        columns = self.columns
        labels = pd.DataFrame(
            {
                name: default if column is None else chunk[column].fillna("").str.strip()
                for name, column, default in (
                    ("client", columns.client, self._default_client),
                    ("channel", columns.channel, ""),
                    ("unit", columns.unit, ""),
                )
            },
            index=chunk.index,
        )
        if columns.client is not None and (unnamed := labels["client"] == "").any():
            self.table.refuse(f"{self.table.header[columns.client]!r} is empty.", unnamed.idxmax())
        yield from labels.groupby(list(labels), sort=False).indices.items()  # type: ignore[misc]

    def _add(
        self,
        spool: Spool,
        client: str,
        channel: str,
        unit: str,
        stamps: Stamps,
        values: dict[int, Floats],
        rows: Indices,
    ) -> None:
        columns = self.columns
        times = {CLOCK: stamps.clock, OFFSET: stamps.offset}
        inputs = {name: values[column][rows] for column, name in columns.inputs.items()}
        terms = {column: (term, values[column][rows]) for column, term in columns.terms.items()}
        if slots := columns.time.slots:  # a row holds a day
            times = {
                CLOCK: (stamps.clock[:, None] + list(slots.values())).ravel(),
                OFFSET: stamps.offset.repeat(len(slots)),
            }
            day = np.column_stack([values[column][rows] for column in slots]).ravel()
            inputs, terms = (
                ({self._slot_name: day}, {}) if self.is_weather else ({}, {min(slots): (Term(TARGET), day)})
            )
        if columns.channel is not None:
            if not (term := self._channel_term(channel)):
                return
            terms = {column: (term, readings) for column, (_, readings) in terms.items()}

        def add(client: str, terms: dict[int, tuple[Term, Floats]]) -> None:
            if (
                all(np.isnan(readings).all() for _, readings in terms.values())
                and not unit
                and columns.unit is not None
            ):
                return  # rows with no reading often have no unit either
            units = tuple((term, self._unit(column, unit)) for column, (term, _) in terms.items())
            series = {term_column(term): readings for term, readings in terms.values()}
            spool.add(client, Channel(self.source, units), times | series | inputs)

        for column, name in columns.clients.items():
            add(name, {column: (Term(TARGET), values[column][rows])})
        if not columns.clients:
            add(client, terms)

    def _channel_term(self, channel: str) -> Term | None:
        key = column_key(channel)
        if self.layout.channel:
            terms = target_terms(self.table, self.layout, self._options)
            return next((term for term in terms if term.name == key), None)
        if has_word(key, EXPORT_WORDS):
            return Term("export", -1)
        if not has_word(key, IMPORT_WORDS):
            self.table.refuse(f"the channel {channel!r} is neither import nor export.")
        return Term(TARGET)

    def _unit(self, column: int, cell: str) -> Unit:
        if self._options.unit:
            return UNITS[self._options.unit.lower()]
        if cell:
            return split_unit(cell)[1] or self.table.refuse(f"{cell!r} is not a unit of power or energy.")
        if self.layout.unit:
            return UNITS[self.layout.unit.lower()]
        return split_unit(self.table.header[column])[1] or self.table.refuse(
            f"it does not say which unit {self.table.header[column]!r} is in. "
            "Add --unit with W, kW or MW for power, or Wh, kWh or MWh for energy in each interval."
        )
