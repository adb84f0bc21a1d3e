"""From stamps on a local clock to UTC, through both clock changes."""

from collections import Counter
from datetime import datetime
from typing import NoReturn

import numpy as np
import pandas as pd

from fedload.basics import DAY, HOUR, Floats, Mask
from fedload.errors import FedloadError
from fedload.series.calendar import local_times
from fedload.series.times import format_offset, format_stamp, parse_timezone
from fedload_lab.importing.intervals import usual_gap
from fedload_lab.importing.spool import Source


def to_utc(clock: Floats, offset: Floats, has_load: Mask, source: Source, dropped: Counter[str]) -> Floats:
    """Converts one channel's stamps, in the file's order, to UTC. A stamp with no single UTC time is NaN."""
    utc = clock - offset
    local = np.isnan(offset)
    if not local.any():
        return utc
    assert source.clock
    gap = usual_gap(np.unique(clock[local]))
    # At a clock change, some files write an interval's end on the new clock, and others on the old one.
    shifts = (gap, 0) if source.stamps_at_end else (0,)
    attempts = [(shift, *_localize(clock[local] - shift, source.clock)) for shift in shifts]
    shift, times, skipped = min(attempts, key=lambda attempt: np.isnan(attempt[1][has_load[local]]).sum())
    in_skipped_hour = np.unique(clock[local][skipped & has_load[local]])
    is_refused = len(in_skipped_hour) * gap >= 3600
    if not source.stamps_at_end and (is_refused or source.may_ask_side) and np.isnan(times).any():
        _refuse_if_ends_fit(clock[local], gap, source)
    if is_refused:
        _refuse_skipped_hour(int(in_skipped_hour[0]), clock[local & has_load] - shifts[0], source)
    dropped["skipped by a clock change"] += int((skipped & has_load[local]).sum())
    dropped["ambiguous at a clock change"] += int((np.isnan(times) & ~skipped & has_load[local]).sum())
    utc[local] = times + shift
    return utc


def _refuse_skipped_hour(stamp: int, starts: Floats, source: Source) -> NoReturn:
    """A fixed offset is advised only if that day has its 24th hour. A short day shows a local clock."""
    assert source.clock
    hours = (starts - stamp // DAY * DAY) // HOUR
    advice = (
        "That day has 23 hours, so its stamps seem to count from midnight. Number its hours 1 to 23 in a "
        "column of their own, or write them as the clock showed them."
        if 22 in hours and 23 not in hours and 24 in hours
        else "If its source says that the stamps keep one offset all year, give that, such as --clock UTC or "
        f"--clock {_standard_offset(source.clock)}. If they follow the local clock and that hour is only "
        "padding, remove its rows."
    )
    raise FedloadError(
        f"{source.path} has readings at {format_stamp(stamp)[:-4]}, which clocks in {source.clock} skipped. "
        + advice
    )


def _refuse_if_ends_fit(clock: Floats, gap: int, source: Source) -> None:
    """Refuses stamps that fit the clock changes only as the ends of their intervals, and not as starts."""
    assert source.clock
    if not np.isnan(_localize(clock - gap, source.clock)[0]).any():
        raise FedloadError(
            f"{source.path}: where the clocks change, the stamps in {source.time_columns} fit only as "
            "the ends of their intervals. If that is what they are, add --stamps end."
        )


def local_timezone(source: Source, clock: Floats, offsets: Floats) -> str:
    """The zone of the client's calendar, given its stamps."""
    layout = source.layout
    if source.timezone:
        return source.timezone
    if layout.clock or np.isnan(offsets).any():
        return source.stated_zone or next(iter(layout.timezones), source.clock or "UTC")
    distinct = np.unique(offsets).astype(int).tolist()
    is_telling = not set(distinct) <= set(layout.shared_offsets)
    for name in filter(None, [source.stated_zone, *layout.timezones * is_telling, source.clock]):
        if _fits(name, clock - offsets, offsets):
            return name
    # A zone that the table states is the home's, also where the stamps are on another clock, such as UTC.
    if (len(distinct) > 1 or not is_telling) and "/" not in (source.stated_zone or ""):
        raise FedloadError(
            f"{source.path}: its stamps' offsets {'change' if distinct[1:] else 'are fixed'} "
            f"({', '.join(map(format_offset, distinct[:4]))}), and do not tell the home's own zone. "
            "Add --timezone, such as Europe/London."
        )
    return source.stated_zone or format_offset(distinct[0])


def _fits(zone: str, times: Floats, offsets: Floats) -> bool:
    """Whether these are the zone's offsets. At a clock change, an interval's end may have the old offset."""
    distinct, first = np.unique(times.astype(np.int64), return_index=True)
    own, earlier = (local_times(distinct - back, zone) - (distinct - back) for back in (0, 1))
    return bool(((own == offsets[first]) | (earlier == offsets[first])).all())


def _localize(clock: Floats, zone: str) -> tuple[Floats, Mask]:
    """UTC times, and which stamps fall in an hour that the clock skipped."""
    stamps = pd.DatetimeIndex(clock.astype(np.int64).astype("datetime64[s]"))
    earlier, later = np.sort(
        [
            (
                stamps.tz_localize(parse_timezone(zone), np.full(len(clock), summer), "NaT")
                - pd.Timestamp(0, tz="UTC")
            )
            .total_seconds()
            .to_numpy()
            for summer in (True, False)
        ],
        axis=0,
    )
    times = earlier.copy()
    twice = np.flatnonzero(earlier < later)
    times[twice] = np.nan
    # In a file in time order, a stamp that appears twice means first the earlier time, then the later.
    moves = np.sign(np.diff(clock))
    direction = moves.sum() / max(np.count_nonzero(moves), 1)
    if twice.size and abs(direction) > 0.8:
        rows = pd.Series(clock[twice]).groupby(clock[twice])
        count, place = rows.transform("size").to_numpy(), rows.cumcount(ascending=direction > 0).to_numpy()
        paired = twice[count == 2]
        times[paired] = np.where(place[count == 2] == 0, earlier[paired], later[paired])
    return times, np.isnan(earlier)


def _standard_offset(zone: str) -> str:
    offsets = (datetime(2020, month, 1, tzinfo=parse_timezone(zone)).utcoffset() for month in (1, 7))
    return format_offset(int(min(offset.total_seconds() for offset in offsets if offset is not None)))
