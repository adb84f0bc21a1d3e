"""Reading a table's stamps, a chunk at a time."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedload.basics import DAY, HOUR, Floats, Mask
from fedload_lab.importing.options import DateOrder
from fedload_lab.importing.periods import NUMBER, Periods, parse_number
from fedload_lab.importing.stamp_text import STAMP, open_fields, parse_clock, parse_date, parse_offset
from fedload_lab.importing.table import Table
from fedload_lab.importing.time_columns import TimeColumns

_SPREADSHEET_EPOCH_DAYS = 25_569  # the days from 30 December 1899 to 1970


class Stamps(NamedTuple):
    clock: Floats  # seconds since 1970 on the writer's clock; NaN where a stamp is unreadable
    offset: Floats  # that clock's offset from UTC; NaN where the stamp does not say
    has_2400: bool  # whether a stamp is 24:00, which only an interval's end can be


@dataclass
class StampReader:
    table: Table
    columns: TimeColumns
    order: DateOrder | None  # the order of a date's fields, if the user gave it
    day_first: bool  # whether the layout usually has the day first
    zone: str | None  # the zone of the stamps that have no offset

    def read(self, chunk: pd.DataFrame, at_end: bool) -> Stamps:
        days, time_of_day, offset = self._dates(chunk)
        if self.columns.has_offsets:
            stated = _parse_each(chunk[self.columns.zone_column].fillna("").str.strip(), parse_offset)
            offset = np.where(np.isnan(offset), stated, offset)
        if self.periods:
            offset = self.periods.offsets(days, self.zone) if self.zone else offset
            return Stamps(days + self.periods.ends(self._numbers(chunk)), offset, False)
        if self.columns.clock:
            parts = [chunk[column].fillna("").str.strip() for column in self.columns.clock]
            text = parts[0] if len(parts) == 1 else parts[0] + ":" + parts[1].str.zfill(2)
            time_of_day = _parse_each(text, parse_clock)
        if at_end:
            time_of_day[_means_2400(days, time_of_day)] = DAY
        return Stamps(days + time_of_day, offset, bool((time_of_day == DAY).any()))

    @cached_property
    def periods(self) -> Periods | None:
        cells = self.table.cells(self.columns.clock[0]) if len(self.columns.clock) == 1 else []
        if not (cells and all(map(NUMBER.fullmatch, cells[:20]))):
            return None
        # Cells such as 01:00 are times of day, unless they number the hours from 01:00 to 24:00.
        if ":" in cells[0] and ("24:00" not in cells or 0 in map(parse_number, cells[:20])):
            return None
        chunks = self.table.chunks(self.columns.used, ".")
        return Periods.find((self._dates(chunk)[0], self._numbers(chunk)) for chunk in chunks)

    def _numbers(self, chunk: pd.DataFrame) -> Floats:
        return _parse_each(chunk[self.columns.clock[0]].fillna("").str.strip(), parse_number)

    def _dates(self, chunk: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
        """Each row's day, time of day and offset, as far as its date or its whole stamp gives them."""
        codes, distinct = pd.factorize(self.date_text(chunk))  # rows share stamps; parse each once
        dates, clocks, offsets = _split(distinct)
        order = self._date_order(dates.unique())
        days = _parse_each(dates, partial(parse_date, order=order))
        offset = _parse_each(offsets, parse_offset)
        seconds = np.where(clocks == "", 0, _parse_each(clocks, parse_clock))
        numeric = np.isnan(days) & (clocks == "").to_numpy()
        days[numeric], offset[numeric] = _numeric_stamps(dates[numeric])

        return days[codes], seconds[codes], offset[codes]

    def date_text(self, chunk: pd.DataFrame) -> pd.Series:
        first, *others = (chunk[column].fillna("").str.strip() for column in self.columns.date)
        return first + "-" + others[0] + "-" + others[1] if others else first

    def _date_order(self, dates: Collection[str]) -> DateOrder | None:
        is_open = [date for date in dates if open_fields(date)]
        year_first = [date for date in dates if re.match(r"\d{4}-", date)]
        if is_open and year_first:
            self.table.refuse(
                f"it mixes dates such as {is_open[0]} and {year_first[0]}. A spreadsheet that converts only "
                "some dates has usually swapped their day and month; export the file again."
            )
        return self.order or (self._order_in_file if is_open else None)

    @cached_property
    def _order_in_file(self) -> DateOrder:
        """Finds the order from the first field above 12, which is a day. It may lie far down the file."""
        example = ""
        for dates in self._distinct_dates():
            fields = {date: found for date in dates if (found := open_fields(date))}
            self._refuse_leading_year(fields.values())
            for date, (first, _, second, _) in fields.items():
                if max(first, second) > 12:
                    return "dmy" if first > 12 else "mdy"
                example = date if first != second else example
        if self.day_first or "." in example or not example:  # no country writes month.day.year
            return "dmy"
        self.table.refuse(f"{example} could be day/month or month/day. Add --dates dmy or --dates mdy.")

    def _distinct_dates(self) -> Iterator[Iterable[str]]:
        for chunk in self.table.chunks(self.columns.used, "."):
            yield _split(self.date_text(chunk).unique())[0].unique()

    def _refuse_leading_year(self, dates: Iterable[tuple[int, str, int, str]]) -> None:
        short = [(first, last) for first, _, _, last in dates if len(last) == 2]
        if len({last for _, last in short}) > len({first for first, _ in short}):
            self.table.refuse("its two-digit years may come first. Add --dates ymd, dmy or mdy.")


def _means_2400(days: Floats, time_of_day: Floats) -> Mask:
    """Finds each 00:00 that means 24:00: it follows the same date's last hour, in rows that run forward."""
    steps = np.diff(days + time_of_day, prepend=np.nan)
    step_to_this_stamp = pd.Series(steps).where(steps != 0).ffill().to_numpy()
    runs_forward = np.count_nonzero(steps > 0) > 9 * np.count_nonzero(steps < 0)
    closes: Mask = (time_of_day == 0) & (step_to_this_stamp > -DAY) & (step_to_this_stamp <= HOUR - DAY)
    return closes & runs_forward


def _split(stamps: Iterable[str]) -> tuple[pd.Series, pd.Series, pd.Series]:
    # This turns no-break spaces into plain ones.
    plain = pc.utf8_normalize(pa.array(stamps, pa.large_string()), "NFKC")
    parts = pc.extract_regex(plain, STAMP)
    date, clock, offset = (part.fill_null("").to_pandas() for part in parts.flatten())
    return date, clock, offset


def _parse_each(texts: pd.Series, parse: Callable[[str], int]) -> Floats:
    codes, distinct = pd.factorize(texts)
    return np.array([_or_nan(parse, text) for text in distinct], np.float64)[codes]


def _or_nan(parse: Callable[[str], int], text: str) -> float:
    try:
        return parse(text) if text else np.nan
    except (ValueError, OverflowError, KeyError):
        return np.nan


def _numeric_stamps(texts: pd.Series) -> tuple[Floats, Floats]:
    """Parses numbers by their size: a spreadsheet's days, Unix seconds or milliseconds, YYYYMMDDhhmm[ss]."""
    value = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(np.float64)

    def between(low: float, high: float) -> Mask:
        return (low <= value) & (value < high)

    is_compact = between(1.99e9, 2.1e9) | between(1.99e11, 2.1e11) | between(1.99e13, 2.1e13)
    compact = pd.to_datetime(
        texts.where(is_compact).str.ljust(14, "0"), format="%Y%m%d%H%M%S", errors="coerce"
    )
    is_seconds, is_milliseconds = between(3e8, 1.99e9), between(3e11, 4e12)
    clock = np.select(
        [between(30_000, 70_000), is_compact, is_seconds, is_milliseconds],
        [
            (value - _SPREADSHEET_EPOCH_DAYS) * DAY,
            (compact - np.datetime64(0, "s")).dt.total_seconds(),
            value,
            value / 1000,
        ],
        np.nan,
    )
    return clock.round(), np.where(is_seconds | is_milliseconds, 0, np.nan)
