"""Signs that new rows were read with another unit or clock than the rows that a client has."""

import time

import numpy as np

from fedload.basics import DAY, HOUR, Floats
from fedload.series.merging import are_equal
from fedload.series.readings import Readings
from fedload.series.times import format_duration, format_stamp

MIN_OVERLAP = 6  # Fewer differing readings than this could match another pattern by chance.
MAX_DISTANCE = 60 * DAY
MAX_RISE, MAX_FALL = 20, 200  # A home may stand empty, so its level may fall further than it may rise.


def doubt_about(old: Readings, new: Readings, is_unit_assumed: bool) -> str | None:
    if not (read := np.flatnonzero(~np.isnan(new.power))).size:
        return None
    if (last := int(new.times(read)[-1])) > time.time() + HOUR:
        return f"it has a reading for {format_stamp(last)}, which lies in the future"
    return (
        _doubt_about_span(old, new)
        or _doubt_about_overlap(old, new)
        or (_doubt_about_level(old, new) if is_unit_assumed else None)
    )


def last_reading(readings: Readings) -> int:
    return int(readings.times(np.flatnonzero(~np.isnan(readings.power))).max(initial=readings.start))


def _doubt_about_span(old: Readings, new: Readings) -> str | None:
    """A few rows far from all others most likely have a mistyped year."""
    held, given = (each.times(np.flatnonzero(~np.isnan(each.power))) for each in (old, new))
    times = np.union1d(held, given)
    for group in np.split(times, np.flatnonzero(np.diff(times) > MAX_DISTANCE) + 1):
        if held.size and np.ptp(group) < DAY / 2 and not np.isin(group, held).any():
            return f"its reading for {format_stamp(int(group[0]))} lies far from all the others"
    return None


def _doubt_about_overlap(old: Readings, new: Readings) -> str | None:
    def overlap(shift: int) -> Floats:
        pairs: Floats = np.array([old.between(new.start - shift, new.end - shift).power, new.power])
        return pairs[:, ~np.isnan(pairs).any(axis=0) & pairs.all(axis=0)]

    held, given = overlap(0)
    if (differing := np.count_nonzero(~are_equal(held, given))) < max(MIN_OVERLAP, len(held) / 2):
        return None
    if np.mean(np.isclose(given / held, factor := np.median(given / held), rtol=1e-3)) > 0.9:
        return f"{differing:,} of its readings would become {factor:.4g} times as large. Check --unit"
    shifts = {old.step, *range(HOUR, 15 * HOUR, HOUR)}
    for shift in sorted(each for each in shifts if not each % old.step):
        for held, given in overlap(shift), overlap(-shift):
            if len(held) >= MIN_OVERLAP and np.mean(are_equal(held, given)) > 0.9:
                return (
                    f"its new rows repeat readings that it has, moved by {format_duration(shift)}. "
                    "Check --timezone, --clock and --stamps"
                )
    return None


def _doubt_about_level(old: Readings, new: Readings) -> str | None:
    held, given = (np.abs(each.power[~np.isnan(each.power)]) for each in (old, new))
    if not (held.any() and given.any()):
        return None
    if given.mean() > MAX_RISE * max(held.mean(), held.max() / 4) or given.mean() < held.mean() / MAX_FALL:
        return (
            f"the file states no unit. Read as {old.meter.unit}, its rows average {given.mean():,.4g}, "
            f"and the earlier ones {held.mean():,.4g}"
        )
    return None
