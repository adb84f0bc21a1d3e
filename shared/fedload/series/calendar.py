"""A client's local clock, weekends and public holidays."""

from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from fedload.basics import DAY, Indices, Mask
from fedload.series.times import parse_timezone


def local_times(times: Indices, timezone: str) -> Indices:
    """Seconds since 1970 as the local clock shows them. `times` is sorted."""
    return times + _offsets(times.astype(np.int64).tobytes(), timezone)


@lru_cache(maxsize=8)  # a fleet's clients mostly ask for the same times
def _offsets(packed_times: bytes, timezone: str) -> Indices:
    times, zone = np.frombuffer(packed_times, np.int64), parse_timezone(timezone)

    def offset(time: int) -> int:
        return int((datetime.fromtimestamp(time, zone).utcoffset() or timedelta()).total_seconds())

    # A clock changes on few days, so most need one look-up and not one for each stamp.
    offsets = np.empty_like(times)
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times // DAY)) + 1):
        first, last = offset(int(times[rows[0]])), offset(int(times[rows[-1]]))
        offsets[rows] = first if first == last else [offset(time) for time in times[rows].tolist()]
    return offsets


def weekdays(days: Indices) -> Indices:
    """Of days since 1970, with Monday as 0."""
    return (days + 3) % 7


def are_holidays(days: Indices, country: str | None) -> Mask:
    if not country:
        return np.zeros(days.shape, bool)
    first, last = (datetime.fromtimestamp(int(day) * DAY, UTC).year for day in (days.min(), days.max()))
    dates = holiday_calendar(country, range(first, last + 1))
    return np.isin(days, [(day - date(1970, 1, 1)).days for day in dates])


@cache
def holiday_calendar(country: str, years: range) -> list[date]:
    """For a code such as US, or GB-ENG for a part of a country."""
    import holidays  # a tenth of a second, so only where a meter has a country

    code, _, subdivision = country.upper().partition("-")
    try:
        return list(holidays.country_holidays(code, subdivision or None, years))
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {country!r}; use a code such as US or GB-ENG") from None


@cache
def country_of(timezone: str) -> str | None:
    """Where the zone lies in a country whose holidays are known."""
    import holidays

    table = files("tzdata").joinpath("zoneinfo", "zone.tab").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    code = next((row[0] for row in rows if row[2] == timezone), None)
    return code if code and hasattr(holidays, code) else None
