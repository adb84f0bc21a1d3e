"""From stamps on a local clock to UTC, through both clock changes."""

from collections import Counter
from datetime import datetime

import numpy as np
import pandas as pd

from fedload.basics import Floats, Mask
from fedload.errors import FedloadError
from fedload.series.calendar import local_times
from fedload.series.times import format_offset, format_stamp, parse_timezone
from fedload_lab.importing.intervals import usual_gap
from fedload_lab.importing.spool import Source


def to_utc(clock: Floats, offset: Floats, has_load: Mask, source: Source, dropped: Counter[str]) -> Floats:
    """NaN where a stamp cannot be placed. The rows are one channel's, in the file's order."""
    utc = clock - offset
    local = np.isnan(offset)
    if not local.any():
        return utc
    assert source.clock
    gap = usual_gap(np.unique(clock[local]))
    # Around a change, an interval's end is written on the new clock by some and the old by others.
    shifts = (gap, 0) if source.stamps_at_end else (0,)
    attempts = [(shift, *_localize(clock[local] - shift, source.clock)) for shift in shifts]
    shift, times, skipped = min(attempts, key=lambda attempt: np.isnan(attempt[1][has_load[local]]).sum())
    in_skipped_hour = np.unique(clock[local][skipped & has_load[local]])
    if len(in_skipped_hour) * gap >= 3600:
        raise FedloadError(
            f"{source.path} has readings at {format_stamp(int(in_skipped_hour[0]))[:-4]}, which clocks in "
            f"{source.clock} skipped, so it is not on that clock. Name the one that it is on, such as "
            f"--clock UTC or --clock {_standard_offset(source.clock)}."
        )
    dropped["skipped by a clock change"] += int((skipped & has_load[local]).sum())
    dropped["ambiguous at a clock change"] += int((np.isnan(times) & ~skipped & has_load[local]).sum())
    utc[local] = times + shift
    return utc


def local_timezone(source: Source, clock: Floats, offsets: Floats) -> str:
    """The zone of the client's calendar, given its stamps."""
    if source.timezone:
        return source.timezone
    if np.isnan(offsets[0]):
        return source.stated_zone or next(iter(source.layout.timezones), source.clock or "UTC")
    if source.layout.clock:
        return source.layout.timezones[0]
    stated = ~np.isnan(offsets)
    distinct = np.unique(offsets[stated]).astype(int).tolist()
    for name in filter(None, [source.stated_zone, *source.layout.timezones, source.clock]):
        if _fits(name, clock[stated] - offsets[stated], offsets[stated]):
            return name
    # A zone that the table states is the home's, also where the stamps are on another clock, such as UTC.
    if len(distinct) > 1 and "/" not in (source.stated_zone or ""):
        raise FedloadError(
            f"{source.path}: its stamps' offsets change ({', '.join(map(format_offset, distinct[:4]))}), "
            "and an offset does not tell the local calendar. Add --timezone, such as Europe/London."
        )
    return source.stated_zone or format_offset(distinct[0])


def _fits(zone: str, times: Floats, offsets: Floats) -> bool:
    """Whether these are the zone's offsets. At a change, an interval's end may still have the old one."""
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
    # In a file in time order, an hour that stands twice is first the earlier one, then the later.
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
