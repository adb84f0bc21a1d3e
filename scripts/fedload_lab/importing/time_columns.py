"""Which columns of a table tell the time."""

import re
from contextlib import suppress
from dataclasses import dataclass

from fedload.basics import DAY, HOUR
from fedload_lab.importing.stamp_text import STAMP, looks_like_date, parse_clock
from fedload_lab.importing.table import Table

_TIME_WORD = r"time|timestamp|datetime|date|ds|ts|dt|tstp|epoch|unix|unixtime|utc|start|year"
_CLOCK_WORD = r"time|hour|hr|he|start|from|end|ending|uhrzeit|zeit|heure|hora"
_END_WORD = r"end|ending|endtime|he|to|until"
_PARTS = ("year", "month", "day")


@dataclass(frozen=True)
class TimeColumns:
    date: tuple[int, ...]  # a stamp or a date; or year, month and day
    clock: tuple[int, ...]  # a time of day; or hour and minute; or none
    slots: dict[int, int]  # where a row holds a day: each column's time of day, in seconds
    unused: tuple[int, ...]  # other columns of times, such as an interval's end beside its start
    at_end: bool
    in_utc: bool

    @property
    def used(self) -> tuple[int, ...]:
        return self.date + self.clock


def has_word(key: str, words: str) -> bool:
    return bool(re.search(rf"(?:^|_)(?:{words})(?:_|$)", key))


def names_a_time(key: str) -> bool:
    return len(key) < 40 and has_word(key, _TIME_WORD)


def find_time_columns(table: Table, named: list[int]) -> TimeColumns:
    slots = _slots(table)
    dated = [column for column in range(len(table.keys)) if _holds_dates(table, column)]
    chosen = named or _guess(table, dated, needs_clock=not slots)
    split = 3 if len(chosen) >= 3 and chosen[0] not in dated else 1
    keys = [table.keys[column] for column in chosen]
    clocks = [column for column in range(len(table.keys)) if _holds_clocks(table, column)]
    return TimeColumns(
        date=tuple(chosen[:split]),
        clock=tuple(chosen[split:]),
        slots=slots,
        unused=tuple(column for column in dated + clocks if column not in chosen),
        at_end=max(slots.values()) == DAY if slots else has_word(keys[-1], _END_WORD),
        in_utc=any(has_word(key, "utc|gmt") and not re.search(r"(utc|gmt)_?\d", key) for key in keys),
    )


def _guess(table: Table, dated: list[int], needs_clock: bool) -> list[int]:
    keys = table.keys
    if not dated and all(part in keys for part in _PARTS):
        return [keys.index(part) for part in (*_PARTS, "hour", "minute") if part in keys]
    dated = dated or [column for column, key in enumerate(keys) if names_a_time(key)]
    if not dated:
        table.refuse("no column holds dates. Name one with --time-column.")

    def preference(column: int) -> tuple[bool, bool, bool]:
        return (
            not _has_clock(table, column),
            has_word(keys[column], _END_WORD),
            not has_word(keys[column], "utc"),
        )

    date = min(dated, key=preference)
    if not needs_clock or _has_clock(table, date):
        return [date]
    clocks = [column for column in range(len(keys)) if column != date and _holds_clocks(table, column)]
    if not clocks:
        return [date]
    minute = [keys.index("minute")] if "minute" in keys else []
    return [date, min(clocks, key=preference), *minute]


def _holds_dates(table: Table, column: int) -> bool:
    cells = [cell for row in table.sample[:20] if (cell := row[column].strip())]
    return 2 * sum(map(looks_like_date, cells)) > len(cells)


def _has_clock(table: Table, column: int) -> bool:
    matches = (re.match(STAMP, cell) for cell in table.cells(column)[:200])
    # A spreadsheet gives a bare date the time 00:00, which says nothing.
    return any(match and (match["clock"] or "").strip("0:. ") for match in matches)


def _holds_clocks(table: Table, column: int) -> bool:
    """Whole hours only under a header that says so, since a reading can look the same."""
    is_named = has_word(table.keys[column], _CLOCK_WORD) and not has_word(
        table.keys[column], "k?wh?|per|half"
    )
    pattern = (
        r"(?i)\d\d?([:.h]?\d\d){0,2}\s*([ap]\.?m\.?)?" if is_named else r"(?i)\d\d?(:\d\d){1,2}\s*([ap]m)?"
    )
    cells = [cell for row in table.sample[:20] if (cell := row[column].strip())]
    return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells)


def _slots(table: Table) -> dict[int, int]:
    """Headers such as 0:30, 1:00, ... or h1, h2, ..., which must cover a day."""
    slots = {}
    for column, name in enumerate(table.header):
        if hour := re.fullmatch(r"(?i)(?:h|he|hr|hour)[ _]?(\d\d?)", name):
            slots[column] = int(hour[1]) * HOUR
        elif ":" in name:
            with suppress(ValueError):
                slots[column] = parse_clock(name)
    if len(slots) < 24 or _has_any_clock(table):  # else h1, h2, ... are houses
        return {}
    if slots[last := max(slots)] == 0:  # midnight after the evening is the day's end
        slots[last] = DAY
    return slots


def _has_any_clock(table: Table) -> bool:
    return any(_holds_dates(table, column) and _has_clock(table, column) for column in range(5))
