"""Which columns of a table tell the time, and on which clock."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from zoneinfo import available_timezones

from fedload.basics import DAY, HOUR
from fedload.series.times import parse_timezone
from fedload_lab.importing import vocabulary
from fedload_lab.importing.periods import NUMBER, parse_number
from fedload_lab.importing.sides import Side, find_side
from fedload_lab.importing.stamp_text import STAMP, looks_like_date, parse_clock
from fedload_lab.importing.table import Table
from fedload_lab.importing.vocabulary import has_word

_ZONE = re.compile(r"(?i)time[ _]?zone|tz")
_UTC = r"(?:utc|gmt)(?:\s*[+-]\s*\d\d?(?::?\d\d)?)?"
_PARTS = ("year", "month", "day")
_TIME_OF_DAY = re.compile(r"(?i)\d\d?(:\d\d){1,2}\s*([ap]m|uhr)?(\s*(-|to)\s*\d\d?:\d\d.*)?")
_HOUR_OR_TIME = re.compile(r"(?i)\d\d?([:.h]?\d\d){0,2}\s*([ap]\.?m\.?)?")


@dataclass(frozen=True)
class TimeColumns:
    date: tuple[int, ...]  # a stamp or a date; or year, month and day
    clock: tuple[int, ...]  # a time of day or a period's number; or hour and minute; or none
    slots: dict[int, int]  # where a row holds a day: each column's time of day, in seconds
    unused: tuple[int, ...]  # other columns of times, such as an interval's end beside its start
    side: Side | None  # the side of its interval that a stamp marks, if the table shows it
    length: int | None  # the intervals' length in seconds, if the table gives both of their ends
    zone: str | None  # the stamps' zone, if the table states it
    stated_zone: str | None  # the zone that a column or a title line states
    zone_column: int | None
    has_offsets: bool  # whether that column gives each row's offset, as EST and EDT do
    standard_time: str | None  # a standard time such as EST, if the header names one

    @property
    def used(self) -> tuple[int, ...]:
        return self.date + self.clock


def find_time_columns(table: Table, named: list[int]) -> TimeColumns:
    dated, clocks = _holding(table, looks_like_date), _holding(table, _TIME_OF_DAY.fullmatch)
    slots = _slots(table) if not (dated and _has_clock(table, dated[0])) else {}
    chosen = named or _choose(table, dated, clocks, needs_clock=not slots)
    split = 3 if len(chosen) >= 3 and chosen[0] not in dated else 1
    unused = [column for column in dated + clocks if column not in chosen]
    side, length = (
        (("end" if max(slots.values()) == DAY else "start"), None)
        if slots
        else find_side(table, chosen, unused)
    )
    zone_column = next((column for column, name in enumerate(table.header) if _ZONE.fullmatch(name)), None)
    zones = set() if zone_column is None else set(table.cells(zone_column))
    has_offsets = bool(zones) and all(re.fullmatch("(?i)(a?e|m|p)[sd]t", zone) for zone in zones)
    stated_zone = None if has_offsets and len(zones) > 1 else _stated_zone(table)
    names = " ".join(table.header[column] for column in chosen)
    standard_time = re.search(r"(?<![A-Za-z/])(A?E|M|P)ST(?![A-Za-z/])", names)
    return TimeColumns(
        date=tuple(chosen[:split]),
        clock=tuple(chosen[split:]),
        slots=slots,
        unused=tuple(unused),
        side=side,
        length=length,
        zone=_stated_clock(names, table) or stated_zone,
        stated_zone=stated_zone,
        zone_column=zone_column,
        has_offsets=has_offsets,
        standard_time=standard_time and standard_time[0],
    )


def _choose(table: Table, dated: list[int], clocks: list[int], needs_clock: bool) -> list[int]:
    header, keys = table.header, table.keys
    if not dated and all(part in keys for part in _PARTS):
        return [
            keys.index(part)
            for part in (*_PARTS, "hour" if "hour" in keys else "period", "minute")
            if part in keys
        ]
    dated = dated or [column for column, name in enumerate(header) if vocabulary.names_a_time(name)]
    if not dated:
        table.refuse("no column holds dates. Name one with --time-column.")
    # A bare number is a time only under a header that says so, or where it counts through the day.
    clocks = clocks or [
        column
        for column in _holding(table, lambda cell: _HOUR_OR_TIME.fullmatch(cell) or NUMBER.fullmatch(cell))
        if _counts_periods(table, column)
        or (has_word(header[column], vocabulary.CLOCK) and not has_word(header[column], "k?wh?|per|half"))
    ]
    minute = [keys.index("minute")] if "minute" in keys else []
    candidates = []
    for date in dated:
        is_whole = not needs_clock or _has_clock(table, date)
        candidates += [[date, clock, *minute] for clock in clocks if not is_whole and clock != date] or [
            [date]
        ]
    stamps = [{" ".join(row[column] for column in chosen) for row in table.sample} for chosen in candidates]
    # The time at which a row was recorded or revised is rarely on the minute, or is shared by many rows.
    on_the_minute = [sum(not re.search(r"\d:\d\d:(?!00|59)", stamp) for stamp in own) for own in stamps]

    def drawbacks(place: int) -> tuple[bool, ...]:
        name = " ".join(header[column] for column in candidates[place])
        return (
            has_word(name, vocabulary.RECORD_KEEPING),
            2 * on_the_minute[place] < len(stamps[place]),
            needs_clock and 2 * len(stamps[place]) <= max(on_the_minute),
            needs_clock == (len(candidates[place]) == 1 and not _has_clock(table, candidates[place][0])),
            has_word(name, vocabulary.END),
            not has_word(name, "utc"),
        )

    return candidates[min(range(len(candidates)), key=drawbacks)]


def _counts_periods(table: Table, column: int) -> bool:
    cells = table.cells(column)
    if not (cells and all(map(NUMBER.fullmatch, cells))):
        return False
    steps = [
        abs(parse_number(after) - parse_number(before))
        for before, after in pairwise(cells)
        if after != before
    ]
    return len(set(cells)) >= 23 and steps.count(1) > 0.9 * len(steps)


def _holding(table: Table, fits: Callable[[str], object]) -> list[int]:
    """The columns in which most of the first cells fit."""
    columns = (
        [cell.strip() for cell in column if cell.strip()] for column in zip(*table.sample[:20], strict=True)
    )
    return [
        place
        for place, cells in enumerate(columns)
        if 2 * sum(bool(fits(cell)) for cell in cells) > len(cells)
    ]


def _has_clock(table: Table, column: int) -> bool:
    matches = (re.match(STAMP, cell) for cell in table.cells(column, 200))
    # A spreadsheet gives a bare date the time 00:00, which says nothing.
    return any(match and (match["clock"] or "").strip("0:. ") for match in matches)


def _slots(table: Table) -> dict[int, int]:
    """Headers that cover a day: times such as 0:30, 1:00, or numbers such as h1 to h24 or 1 to 48."""
    slots, numbers = {}, {}
    for column, name in enumerate(table.header):
        if numbered := re.fullmatch(r"(?i)(?:hh?|he|hr|hour|p|period)?[ _]?(\d\d?)", name):
            numbers[column] = int(numbered[1])
        elif ":" in name:
            with suppress(ValueError):
                slots[column] = parse_clock(name)
    has_own_clock = _holding(table, _TIME_OF_DAY.fullmatch) or "hour" in table.keys
    # In a table with its own time of day, numbered columns are houses.
    if len(numbers) >= 24 and not has_own_clock:
        if len(numbers) not in (24, 48, 96) or sorted(numbers.values())[0] > 1:
            table.refuse(
                f"its {len(numbers)} numbered columns do not divide a day. There must be 24, 48 or 96."
            )
        slots = {column: number * DAY // len(numbers) for column, number in numbers.items()}
    if len(slots) < DAY // HOUR:
        return {}
    if slots[last := max(slots)] == 0:  # midnight after the evening is the day's end
        slots[last] = DAY
    return slots


def _stated_clock(names: str, table: Table) -> str | None:
    """The stamps' zone, from the time columns' names or a title such as `All times are in UTC`."""
    title = "\n".join(map(" ".join, table.title))
    found = re.search(rf"(?i)(?<![a-z])({_UTC}|[cew]et)(?![a-z])", names) or re.search(
        rf"(?i)\btime(?:s|stamps)\b[a-z ]* ({_UTC})(?![a-z])", title
    )
    found = found or re.search(r"\(([A-Z]\w+/[A-Z]\w+)\)", names)
    return found and _as_zone(found[1].replace(" ", ""))


def _stated_zone(table: Table) -> str | None:
    """The zone that is stated in a column of its own, or in a small table among the title lines."""
    for header, *rows in [*pairwise(table.title), [table.header, *table.sample]]:
        for place, name in enumerate(header):
            if _ZONE.fullmatch(name.strip()):
                zones = {row[place].strip() for row in rows if place < len(row)} - {""}
                if len(zones) > 1:
                    table.refuse(f"its column {name!r} names several zones. Import each zone's rows apart.")
                return _as_zone(zones.pop()) if zones else None
    return None


def _as_zone(text: str) -> str | None:
    zone = "UTC" if text.upper() in ("UTC", "GMT") else text
    with suppress(ValueError):
        parse_timezone(zone)
        return zone
    return next((name for name in available_timezones() if name.lower() == text.lower()), None)
