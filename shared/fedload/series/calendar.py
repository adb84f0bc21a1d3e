"""A client's local clock, weekends and public holidays."""

from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from fedload.basics import DAY, Indices, Mask
from fedload.series.times import parse_timezone

# These countries set most holidays by region, so a zone stands for the region where most of its people live.
# The last rows are aliases whose zone lies in another region or country.
_REGIONS = {
    "Europe/London": "GB-ENG",
    "Australia/Sydney": "AU-NSW",
    "Australia/Broken_Hill": "AU-NSW",
    "Australia/Melbourne": "AU-VIC",
    "Australia/Brisbane": "AU-QLD",
    "Australia/Adelaide": "AU-SA",
    "Australia/Perth": "AU-WA",
    "Australia/Hobart": "AU-TAS",
    "Australia/Darwin": "AU-NT",
    "America/Vancouver": "CA-BC",
    "America/Edmonton": "CA-AB",
    "America/Regina": "CA-SK",
    "America/Winnipeg": "CA-MB",
    "America/Toronto": "CA-ON",
    "America/Moncton": "CA-NB",
    "America/Halifax": "CA-NS",
    "America/St_Johns": "CA-NL",
    "America/Whitehorse": "CA-YT",
    "America/Montreal": "CA-QC",
    "America/Yellowknife": "CA-NT",
    "America/Coral_Harbour": "CA-NU",
    "America/Virgin": "VI",
    "Africa/Asmera": "ER",
    "Africa/Timbuktu": "ML",
    "Atlantic/Jan_Mayen": "NO",
    "Australia/ACT": "AU-ACT",
    "Australia/Canberra": "AU-ACT",
    "Europe/Belfast": "GB-NIR",
    "Iceland": "IS",
    "Pacific/Ponape": "FM",
    "Pacific/Truk": "FM",
    "Pacific/Yap": "FM",
}


def local_times(times: Indices, timezone: str) -> Indices:
    """Seconds since 1970 as the local clock shows them. `times` is sorted."""
    return times + _offsets(times.astype(np.int64).tobytes(), timezone)


@lru_cache(maxsize=8)  # The cache helps because a fleet's clients mostly ask for the same times.
def _offsets(packed_times: bytes, timezone: str) -> Indices:
    times, zone = np.frombuffer(packed_times, np.int64), parse_timezone(timezone)

    def offset(time: int) -> int:
        return int((datetime.fromtimestamp(time, zone).utcoffset() or timedelta()).total_seconds())

    # The offset changes on few days, so most days need no look-up for each timestamp.
    offsets = np.empty_like(times)
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times // DAY)) + 1):
        first, last = offset(int(times[rows[0]])), offset(int(times[rows[-1]]))
        offsets[rows] = first if first == last else [offset(time) for time in times[rows].tolist()]
    return offsets


def weekdays(days: Indices) -> Indices:
    """The weekday of each day since 1970, with Monday as 0."""
    return (days + 3) % 7


def are_holidays(days: Indices, country: str | None) -> Mask:
    if not country:
        return np.zeros(days.shape, bool)
    first, last = (datetime.fromtimestamp(int(day) * DAY, UTC).year for day in (days.min(), days.max()))
    dates = holiday_calendar(country, range(first, last + 1))
    return np.isin(days, [(day - date(1970, 1, 1)).days for day in dates])


@cache
def holiday_calendar(country: str, years: range) -> list[date]:
    """The public holidays for a country code such as US, or a region code such as GB-ENG."""
    import holidays  # This import takes a tenth of a second, so it waits until a meter has a country.

    code, _, subdivision = country.upper().partition("-")
    try:
        return list(holidays.country_holidays(code, subdivision or None, years))
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {country!r}; use a code such as US or GB-ENG") from None


@cache
def country_of(timezone: str) -> str | None:
    """The country whose holidays apply in a zone, if known. An alias like US/Eastern counts as its zone."""
    import holidays

    countries = {row[2]: row[0] for row in _tzdata_rows("zone.tab")}
    aliases = {row[2]: row[1] for row in _tzdata_rows("tzdata.zi") if row[0] == "L"}
    if timezone in _REGIONS:
        return _REGIONS[timezone]
    if timezone in countries:
        return countries[timezone] if hasattr(holidays, countries[timezone]) else None
    # CET and the like are aliases too, but they name a clock that many countries share.
    is_a_place = timezone in aliases and timezone not in ("CET", "EET", "MET", "WET", "EST", "MST")
    return country_of(aliases[timezone]) if is_a_place else None


def is_southern(timezone: str) -> bool:
    """Whether a zone's city lies south of the equator. A fixed offset counts as northern."""
    return any(row[2] == timezone and row[1].startswith("-") for row in _tzdata_rows("zone.tab"))


def _tzdata_rows(name: str) -> list[list[str]]:
    lines = files("tzdata").joinpath("zoneinfo", name).read_text(encoding="utf-8").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]
