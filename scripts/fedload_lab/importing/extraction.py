"""One table's rows, parsed and sorted into the spool by client."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedload.basics import DAY, Floats, Indices, Mask
from fedload.series.calendar import local_times
from fedload.series.times import format_offset
from fedload_lab.importing.columns import find_columns, target_terms
from fedload_lab.importing.intervals import usual_gap
from fedload_lab.importing.labels import is_among
from fedload_lab.importing.layouts import ANY_TABLE, recognize
from fedload_lab.importing.layouts.base import MAIN
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import NumberReader, looks_numeric
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sides import look_like_ends
from fedload_lab.importing.spool import CLOCK, LABELS, OFFSET, Channel, Source, Spool
from fedload_lab.importing.stamp_text import parse_offset
from fedload_lab.importing.stamps import StampReader
from fedload_lab.importing.table import Table
from fedload_lab.importing.units import OTHER_UNITS, UNITS, Unit, split_unit, unit_in_title
from fedload_lab.importing.unstamped import UnstampedRows


class _Group(NamedTuple):
    client: str
    channel: str
    unit: str


class Extraction:
    def __init__(self, table: Table, options: ImportOptions, default_client: str, is_weather: bool) -> None:
        if not any(map(any, table.sample)):
            table.refuse("there are no rows below the header.")
        self.table = table
        self.layout = layout = table.layout or recognize(table.header) or ANY_TABLE
        self.is_weather = is_weather or bool(layout.weather)
        self.columns = columns = find_columns(table, layout, options, self.is_weather)
        self.default_client = default_client if columns.client is None and not columns.clients else None
        self._options = options
        self._numbers = NumberReader.of(table, columns.numeric, options, layout.whole_numbers)
        self._units: dict[Unit, None] = {}
        self._span = math.inf, -math.inf  # the first and the last stamp, in UTC or as they are written
        self._is_in_utc = False
        self._unstamped = UnstampedRows(table, columns)

        timezone = options.timezone or table.timezone or layout.zone_by_name(table.path)
        zone_column = columns.time.zone_column
        if (
            zone_column is not None
            and (named := table.cells(zone_column, 1))
            and not (columns.time.stated_zone or columns.time.has_offsets or timezone or options.clock)
        ):
            table.refuse(f"{named[0]!r} is not a zone such as Europe/London. Give that with --timezone.")
        if layout.needs_timezone and not timezone:
            table.refuse("it does not say the home's time zone. Add --timezone, such as Europe/London.")
        local_zone = timezone or next(iter(layout.timezones[:1] * (not layout.places)), None)
        clock = options.clock or layout.clock or columns.time.zone or local_zone
        self._stamps = StampReader(table, columns.time, options.dates, layout.day_first, clock)
        side = (
            "end"
            if self._stamps.periods
            else options.stamps or ("end" if layout.stamps_at_end else columns.time.side)
        )
        is_daily_weather = self.is_weather and columns.time.slots
        self.source = Source(
            table.path,
            layout,
            time_columns=table.names(columns.time.used),
            clock=clock,
            timezone=timezone,
            stated_zone=columns.time.stated_zone,
            stamps_at_end=side == "end",
            may_ask_side=not (side or layout.signature or self.is_weather or options.cumulative),
            length=columns.time.length,
            inputs=[layout.weather or column_key(table.path.stem)]
            if is_daily_weather
            else [*columns.inputs.values()],
            label_names=[table.header[column] for column in columns.labels],
        )

    def into(self, spool: Spool) -> Iterator[int]:
        """Yields the number of rows as each chunk is done."""
        keep = self.layout.keep_rows
        filtered = [self.table.keys.index(keep[0])] if keep else []
        for chunk in self.table.chunks(self.columns.text + filtered, self._numbers.decimal):
            if keep:
                chunk = chunk[chunk[filtered[0]].str.contains(keep[1], case=False)]
            chunk, fields = self._stamped_rows(chunk)
            self._require_as_sampled(chunk)
            if self.columns.labels and len(chunk):
                fields[LABELS] = self._label_codes(chunk)
                is_taken = self._is_taken(fields[LABELS])
                chunk, fields = chunk[is_taken], {name: values[is_taken] for name, values in fields.items()}
            numeric = self.columns.numeric
            table = np.column_stack(
                [*fields.values(), *(self._numbers.read(chunk[column]) for column in numeric)]
            )
            # In a shuffled file, a chunk has a group for every client.
            for group, rows in self._groups(chunk):
                if self.columns.feeder is not None:
                    names = chunk[self.columns.feeder].iloc[rows].dropna().str.strip().unique()
                    self.source.feeders |= {(self.default_client or group.client, name) for name in names}
                own = table[rows].T
                self._add(
                    spool,
                    group,
                    dict(zip(fields, own, strict=False)),
                    dict(zip(numeric, own[len(fields) :], strict=True)),
                )
            yield len(chunk)
        self.source.notes += self._unstamped.notes()
        self._require_a_known_side()
        self._require_a_known_clock()

    def describe(self) -> str:
        """How the table was read, so that the user can check it."""
        columns, names = self.columns, self.table.names
        if self.layout is not ANY_TABLE:
            what = self.layout.name
        elif self.is_weather:
            what = "weather"
        elif columns.clients:
            what = "a column for each client"
        else:
            signed = (
                f"{'plus' if term.sign > 0 else 'less'} {names([column])}"
                for column, term in columns.terms.items()
            )
            terms = " ".join(signed).removeprefix("plus ") or "a day in each row"
            holder = "file" if columns.client is None else names([columns.client])
            what = f"{terms}, with a client for each {holder}"
        units = "".join(f", in {unit.symbol}" for unit in self._units)
        side = "number" if self._stamps.periods else "end" if self.source.stamps_at_end else "start"
        clock = f", in {self.source.clock} unless it has an offset" if self.source.clock else ""
        return f"Read as {what}{units}. {self.source.time_columns} gives each interval's {side}{clock}."

    def _stamped_rows(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Floats]]:
        source = self.source
        clock, offset, has_2400 = self._stamps.read(chunk, source.stamps_at_end or source.may_ask_side)
        if has_2400 and not self._options.stamps:
            source.stamps_at_end, source.may_ask_side = True, False
        stamped = ~np.isnan(clock)
        if not source.clock and np.isnan(offset[stamped]).any():
            self.table.refuse(
                "its stamps do not say their time zone. Add --timezone, such as Europe/London or UTC."
            )
        self._unstamped.check(chunk, stamped)
        if not stamped.all():
            chunk, clock, offset = chunk[stamped], clock[stamped], offset[stamped]
        if clock.size:
            self._span = min(self._span[0], clock.min()), max(self._span[1], clock.max())
            source.interval = source.interval or usual_gap(np.unique(clock))
            self._is_in_utc = not np.nan_to_num(offset, nan=source.clock != "UTC").any()
        return chunk, {CLOCK: clock, OFFSET: offset}

    def _require_a_known_side(self) -> None:
        source = self.source
        zone = source.timezone if self._is_in_utc else None
        if source.may_ask_side and source.interval and look_like_ends(*self._span, source.interval, zone):
            self.table.refuse(
                f"{source.time_columns} begins just after midnight, as stamps at an interval's end "
                "do. Add --stamps end or, if they are starts, --stamps start."
            )
        if self._options.cumulative and source.length and not self._options.time_columns:
            self.table.refuse(
                "its rows have a start and an end, but a running total is read at one instant. "
                "Name the columns of that instant with --time-column."
            )

    def _require_a_known_clock(self) -> None:
        """Refuses an ambiguous header: EST may mean standard time all year, or the local clock."""
        name, clock = self.columns.time.standard_time, self.source.clock
        if not (name and clock and self.source.interval) or self._options.clock:
            return
        days = np.arange(*self._span, DAY).astype(np.int64)
        if (local_times(days, clock) - days != parse_offset(name)).any():
            self.table.refuse(
                f"its header says {name}, which {clock} is not on for all of these dates. Add --clock "
                f"{format_offset(parse_offset(name))} if the stamps keep to {name}, or else --clock {clock}."
            )

    def _require_as_sampled(self, chunk: pd.DataFrame) -> None:
        """What was concluded from the first rows must hold for the rest."""
        for column in self.columns.blank:
            if len(cells := chunk[column].dropna()) and looks_numeric(cells.str.strip().unique()):
                self.table.refuse(
                    f"{self.table.names([column])} has numbers further down. Name the load with "
                    "--value-column, and any export with --export-column.",
                    cells.index[0],
                )
        if (zone := self.columns.time.zone_column) is not None and not self.columns.time.has_offsets:
            zones = {*chunk[zone].dropna().str.strip().unique(), *self.table.cells(zone, 1)} - {
                "",
                self.table.header[zone],
            }
            if len(zones) > 1:
                self.table.refuse(
                    f"{self.table.names([zone])} names several zones. Import each zone's rows apart."
                )

    def _label_codes(self, chunk: pd.DataFrame) -> Floats:
        """Gives each combination of labels a number, and records the numbers in the source."""
        cells = [chunk[column].fillna("").str.strip() for column in self.columns.labels]
        codes, distinct = pd.MultiIndex.from_arrays(cells).factorize()
        known = self.source.labels
        return np.array([known.setdefault(labels, len(known)) for labels in distinct], np.float64).take(codes)

    def _is_taken(self, codes: Floats) -> Mask:
        imports, exports = self._options.import_rows, self._options.export_rows
        taken = [not imports or is_among(labels, imports + exports) for labels in self.source.labels]
        return np.array(taken, bool).take(codes.astype(int))

    def _groups(self, chunk: pd.DataFrame) -> Iterator[tuple[_Group, Indices]]:
        columns = self.columns
        groups = pd.DataFrame(
            {
                name: "" if column is None else chunk[column].fillna("").str.strip()
                for name, column in zip(
                    _Group._fields, (columns.client, columns.channel, columns.unit), strict=True
                )
            },
            index=chunk.index,
        )
        if columns.client is not None and (unnamed := groups["client"] == "").any():
            self.table.refuse(f"{self.table.names([columns.client])} is empty.", unnamed.idxmax())
        for key, rows in groups.groupby(list(groups), sort=False).indices.items():
            yield _Group._make(key), np.asarray(rows)  # type: ignore[arg-type]

    def _add(self, spool: Spool, group: _Group, fields: dict[str, Floats], values: dict[int, Floats]) -> None:
        columns = self.columns
        terms, inputs = columns.terms, columns.inputs
        if slots := columns.time.slots:  # a row holds a day, which becomes one long column
            clocks = fields[CLOCK][:, None] + list(slots.values())
            fields = {name: each.repeat(len(slots)) for name, each in fields.items()} | {
                CLOCK: clocks.ravel()
            }
            values = {(first := min(slots)): np.column_stack([values[column] for column in slots]).ravel()}
            terms, inputs = ({}, {first: self.source.inputs[0]}) if self.is_weather else ({first: MAIN}, {})
        if columns.channel is not None:
            known = target_terms(self.table, self.layout, self._options)
            if not (
                found := [term for term in known if re.fullmatch(term.pattern, column_key(group.channel))]
            ):
                return
            terms = dict.fromkeys(terms, found[0])
        if columns.unit is not None and terms and not split_unit(group.unit)[1]:
            if not group.unit and np.isnan([values[column] for column in terms]).all():
                group = group._replace(
                    unit=self._usual_unit
                )  # Rows with no reading often have no unit either.
            elif self._usual_unit and OTHER_UNITS.fullmatch(group.unit):
                self.source.notes.append(
                    f"Rows left out, as they are in no unit of electricity: {group.unit!r}."
                )
                return
        terms_by_client = {name: {column: MAIN} for column, name in columns.clients.items()}
        for client, own in (terms_by_client or {self.default_client or group.client: terms}).items():
            units = tuple((term, self._unit(column, group.unit)) for column, term in own.items())
            names = {term.key: column for column, term in own.items()} | {
                name: column for column, name in inputs.items()
            }
            spool.add(
                client,
                Channel(self.source, units),
                fields | {name: values[column] for name, column in names.items()},
            )

    @cached_property
    def _usual_unit(self) -> str:
        assert self.columns.unit is not None
        return next((cell for cell in self.table.cells(self.columns.unit) if split_unit(cell)[1]), "")

    @cached_property
    def _unit_in_title(self) -> Unit | None:
        return unit_in_title(self.table.title)

    def _unit(self, column: int, cell: str) -> Unit:
        given = UNITS.get((self._options.unit or "").lower())
        in_header = split_unit(self.layout.unit or self.table.header[column])[1]
        stated = (in_header or split_unit(cell)[1]) or (None if cell else self._unit_in_title)
        if stated and (other := split_unit(cell)[1]) and other != stated:
            self.table.refuse(
                f"{self.table.names([column])} is in {stated.symbol}, but its rows say {cell!r}."
            )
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
