"""One table's rows, parsed and sorted into the spool by client."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedload.basics import Floats, Indices
from fedload_lab.importing import vocabulary
from fedload_lab.importing.columns import find_columns, target_terms
from fedload_lab.importing.layouts import ANY_TABLE, recognize
from fedload_lab.importing.layouts.base import EXPORTED, MAIN, Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import NumberReader
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, OFFSET, Channel, Source, Spool
from fedload_lab.importing.stamps import StampReader
from fedload_lab.importing.table import Table
from fedload_lab.importing.units import UNITS, Unit, split_unit


class _Labels(NamedTuple):
    client: str
    channel: str
    unit: str


class Extraction:
    def __init__(self, table: Table, options: ImportOptions, default_client: str, is_weather: bool) -> None:
        if not any(map(any, table.sample)):
            table.refuse("there are no rows below the header.")
        self.table = table
        self.layout = layout = recognize(table.header) or ANY_TABLE
        self.is_weather = is_weather or bool(layout.weather)
        self.columns = columns = find_columns(table, layout, options, self.is_weather)
        self.default_client = default_client if columns.client is None and not columns.clients else None
        self._options = options
        self._numbers = NumberReader.of(table, columns.numeric, options, layout.whole_numbers)
        self._stamps = StampReader(table, columns.time, options.dates, layout.day_first)
        self._units: dict[Unit, None] = {}
        self._has_passed_a_label = False

        local_zone = options.timezone or next(iter(layout.timezones), None)
        usually_at_end = layout.stamps_at_end or columns.time.at_end
        is_daily_weather = self.is_weather and columns.time.slots
        self.source = Source(
            table.path,
            layout,
            clock=options.clock or layout.clock or columns.time.zone or local_zone,
            timezone=options.timezone or table.timezone,
            stated_zone=columns.time.stated_zone,
            stamps_at_end=options.stamps == "end" if options.stamps else usually_at_end,
            inputs=[layout.weather or column_key(table.path.stem)]
            if is_daily_weather
            else [*columns.inputs.values()],
        )

    def into(self, spool: Spool) -> Iterator[int]:
        """Yields the number of rows as each chunk is done."""
        keep = self.layout.keep_rows
        filtered = [self.table.keys.index(keep[0])] if keep else []
        for chunk in self.table.chunks(self.columns.text + filtered, self._numbers.decimal):
            if keep:
                chunk = chunk[chunk[filtered[0]].str.contains(keep[1], case=False)]
            chunk, times = self._stamped_rows(chunk)
            numeric = self.columns.numeric
            table = np.column_stack(
                [*times.values(), *(self._numbers.read(chunk[column]) for column in numeric)]
            )
            for labels, rows in self._groups(chunk):  # as many as there are clients, in a shuffled file
                clock, offset, *values = table[rows].T
                self._add(
                    spool, labels, {CLOCK: clock, OFFSET: offset}, dict(zip(numeric, values, strict=True))
                )
            yield len(chunk)

    def describe(self) -> str:
        """How the table was read, so that a wrong guess does not pass unseen."""
        columns, names = self.columns, self.table.names
        if self.layout.signature:
            what = self.layout.name
        elif self.is_weather:
            what = "weather"
        elif columns.clients:
            what = "a column for each client"
        else:
            terms = " less ".join(names([column]) for column in columns.terms) or "a day in each row"
            holder = "file" if columns.client is None else names([columns.client])
            what = f"{terms}, with a client for each {holder}"
        units = "".join(f", in {unit.symbol}" for unit in self._units)
        side = "end" if self.source.stamps_at_end else "start"
        clock = f", in {self.source.clock} unless it has an offset" if self.source.clock else ""
        return f"Read as {what}{units}. {names(columns.time.used)} gives each interval's {side}{clock}."

    def _stamped_rows(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Floats]]:
        clock, offset, has_2400 = self._stamps.read(chunk, self.source.stamps_at_end)
        if has_2400 and not self._options.stamps:
            self.source.stamps_at_end = True
        stamped = ~np.isnan(clock)
        if not self.source.clock and np.isnan(offset[stamped]).any():
            self.table.refuse(
                "its stamps do not say their time zone. Add --timezone, such as Europe/London or UTC."
            )
        if not stamped.all():
            for line, row in chunk[~stamped].dropna(how="all").iterrows():
                self._require_no_reading(line, row.dropna().astype(str).str.strip())
            chunk = chunk[stamped]
        return chunk, {CLOCK: clock[stamped], OFFSET: offset[stamped]}

    def _require_no_reading(self, line: object, cells: pd.Series) -> None:
        """A row with no stamp may be a remark, a total or the header again. Any other would be lost."""
        cells, header = cells[cells != ""], self.table.header
        if cells.empty or re.match(r"(?i)(grand )?total|sum|average|mean", cells.iloc[0]):
            return
        stamp = " ".join(cells.get(column, "") for column in self.columns.time.used).strip()
        if stamp and stamp == " ".join(header[column] for column in self.columns.time.used):
            is_the_same = all(
                cells.get(column) == name for column, name in enumerate(header) if name[:1].isalpha()
            )
            if not is_the_same or (self._has_passed_a_label and self.columns.client is None):
                self.table.refuse("a second table starts here. Save each table as a file of its own.", line)
        elif any(column in cells for column in self.columns.numeric):
            self.table.refuse(
                f"{stamp[:60]!r} is not a date and time." if stamp else "a reading has no stamp.", line
            )
        else:
            self._has_passed_a_label = True

    def _groups(self, chunk: pd.DataFrame) -> Iterator[tuple[_Labels, Indices]]:
        columns = self.columns
        labels = pd.DataFrame(
            {
                name: "" if column is None else chunk[column].fillna("").str.strip()
                for name, column in zip(
                    _Labels._fields, (columns.client, columns.channel, columns.unit), strict=True
                )
            },
            index=chunk.index,
        )
        if columns.client is not None and (unnamed := labels["client"] == "").any():
            self.table.refuse(f"{self.table.names([columns.client])} is empty.", unnamed.idxmax())
        for key, rows in labels.groupby(list(labels), sort=False).indices.items():
            yield _Labels._make(key), np.asarray(rows)  # type: ignore[arg-type]

    def _add(
        self, spool: Spool, labels: _Labels, times: dict[str, Floats], values: dict[int, Floats]
    ) -> None:
        columns = self.columns
        terms, inputs = columns.terms, columns.inputs
        if slots := columns.time.slots:  # a row holds a day, which becomes one long column
            clocks = times[CLOCK][:, None] + list(slots.values())
            times = {CLOCK: clocks.ravel(), OFFSET: times[OFFSET].repeat(len(slots))}
            values = {(first := min(slots)): np.column_stack([values[column] for column in slots]).ravel()}
            terms, inputs = ({}, {first: self.source.inputs[0]}) if self.is_weather else ({first: MAIN}, {})
        if columns.channel is not None:
            if not (term := self._channel_term(labels.channel)):
                return
            terms = dict.fromkeys(terms, term)
        if columns.unit is not None and not labels.unit and np.isnan(list(values.values())).all():
            return  # rows with no reading often have no unit either

        terms_by_client = {name: {column: MAIN} for column, name in columns.clients.items()}
        for client, own in (terms_by_client or {self.default_client or labels.client: terms}).items():
            units = tuple((term, self._unit(column, labels.unit)) for column, term in own.items())
            names = {term.key: column for column, term in own.items()} | {
                name: column for column, name in inputs.items()
            }
            spool.add(
                client,
                Channel(self.source, units),
                times | {name: values[column] for name, column in names.items()},
            )

    def _channel_term(self, channel: str) -> Term | None:
        if self.layout.channel:
            terms = target_terms(self.table, self.layout, self._options)
            return next((term for term in terms if re.fullmatch(term.pattern, column_key(channel))), None)
        if vocabulary.has_word(channel, vocabulary.EXPORT):
            return EXPORTED
        if not vocabulary.has_word(channel, vocabulary.IMPORT):
            self.table.refuse(f"the channel {channel!r} is neither import nor export.")
        return MAIN

    def _unit(self, column: int, cell: str) -> Unit:
        given = UNITS.get((self._options.unit or "").lower())
        stated = split_unit(cell or self.layout.unit or self.table.header[column])[1]
        if stated and given and stated != given:
            self.table.refuse(f"it is in {stated.symbol}, but --unit says {given.symbol}.")
        if not (unit := stated or given):
            self.table.refuse(
                f"{cell!r} is not a unit of power or energy."
                if cell
                else f"it does not say which unit {self.table.names([column])} is in. "
                "Add --unit with W, kW or MW for power, or Wh, kWh or MWh for energy in each interval."
            )
        self._units[unit] = None
        return unit
