"""Whether a stamp marks the start or the end of its interval."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from fedload.basics import DAY, HOUR
from fedload.series.calendar import local_times
from fedload.series.readings import TARGET
from fedload_lab.importing import vocabulary
from fedload_lab.importing.stamp_text import RANGE, STAMP, parse_clock, parse_offset
from fedload_lab.importing.table import Table
from fedload_lab.importing.vocabulary import has_word

Side: TypeAlias = Literal["start", "end"]


def find_side(table: Table, chosen: list[int], others: list[int]) -> tuple[Side | None, int | None]:
    """Which side of its interval a stamp marks, if the table shows that.

    If a second column gives the interval's other end, the interval's length is returned too.
    """
    column, name = chosen[-1], " ".join(table.header[each] for each in chosen)
    if any(re.search(rf"(?i)\d:\d\d.*?{RANGE}|^\d\d?:\d\d-\d", cell) for cell in table.cells(column, 5)):
        return "start", None
    if table.header[:2] == ["time", TARGET] and "".join(table.cells(0, 1)).endswith(
        "Z"
    ):  # The stamps in a data set's own file are starts.
        return "start", None
    stated: Side | None = (
        "end" if has_word(name, vocabulary.END) else "start" if has_word(name, vocabulary.START) else None
    )
    if re.search(r"(?i)\bend of (each|the) (interval|period|hour)", " ".join(map(" ".join, table.title))):
        stated = stated or "end"
    for other in others:
        # If only one column is in UTC, the two give the same time on different clocks.
        if has_word(name, "utc|gmt") != has_word(table.header[other], "utc|gmt"):
            continue
        pairs = ((_time_of_day(row[column]), _time_of_day(row[other])) for row in table.sample[:20])
        leads = {(b - a + HOUR) % DAY - HOUR for a, b in pairs if a is not None and b is not None}
        if len(leads) == 1 and 0 < abs(lead := leads.pop()) <= HOUR:
            # Some files write an end as 00:29 or 00:29:59, which is a minute or a second short.
            length = next(
                (abs(lead) + short for short in (0, 1, 60) if HOUR % (abs(lead) + short) == 0), None
            )
            # A column that is one hour ahead may be the same time in another zone.
            if length and (stated or lead < HOUR):
                return stated or ("start" if lead > 0 else "end"), length
    return stated or _side_by_durations(table, column), None


def look_like_ends(first: float, last: float, interval: int, local_zone: str | None) -> bool:
    """Whether stamps look like interval ends, which begin one interval after midnight or just before.

    Stamps in UTC still cover local days. With no zone, the sign is a span of whole days that begins one
    interval after a full hour.
    """
    first, last = (-(-time // 300) * 300 if interval >= 300 else time for time in (first, last))
    if interval > HOUR or last - first + interval < DAY - HOUR:
        return False
    if (
        local_zone
        and (local_times(np.array([first, last], np.int64), local_zone) % DAY == [interval, 0]).all()
    ):
        return True
    if last % DAY == 0 and 0 < first % DAY <= 3 * interval:  # The first rows may be missing.
        return True
    is_whole_days = (last - first + interval) % DAY in (0, HOUR, DAY - HOUR)
    return first % DAY == interval or (is_whole_days and first % HOUR == interval)


def _side_by_durations(table: Table, column: int) -> Side | None:
    """Where the interval changes, a row's duration is the gap after its start, or the gap before its end."""
    for other in (place for place, name in enumerate(table.header) if has_word(name, "duration")):
        rows = [(_time_of_day(row[column]), row[other].strip()) for row in table.sample if any(row)]
        spans = [
            (a[1], b[1], (b[0] - a[0]) % DAY)
            for a, b in pairwise(rows)
            if a[0] is not None and b[0] is not None
        ]
        for before, after, gap in spans:
            ends = [cell in (str(gap), str(gap // 60)) for cell in (before, after)]
            if ends[0] != ends[1]:
                return "start" if ends[0] else "end"
    return None


def _time_of_day(cell: str) -> int | None:
    """A cell's time of day in seconds. It is in UTC if the stamp has an offset."""
    match = re.match(STAMP, cell.strip())
    with suppress(ValueError):
        if match and match["clock"]:
            return parse_clock(match["clock"]) - (parse_offset(match["offset"]) if match["offset"] else 0)
        return parse_clock(cell.strip()) if ":" in cell else None
    return None
