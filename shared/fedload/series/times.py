"""Durations, stamps and time zones. In memory, time is whole seconds since 1970 in UTC."""

import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, reset_tzpath

import numpy as np

from fedload.basics import DAY, HOUR, Indices

# Zones come from the tzdata package alone. A host's own may be older, and would shift its clock by an hour.
# The setting applies to the whole process, so it also holds for pandas, which looks zones up by name.
reset_tzpath(())
ZoneInfo.clear_cache()

_SECONDS_IN = {"d": DAY, "h": HOUR, "min": 60, "s": 1}
DURATION_PATTERN = r"^([1-9][0-9]{0,5})(d|h|min|s)$"


def parse_duration(text: str) -> int:
    match = re.match(DURATION_PATTERN, text)
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 15min, 1h or 7d")
    return int(match[1]) * _SECONDS_IN[match[2]]


def format_duration(seconds: int) -> str:
    return next(f"{seconds // size}{unit}" for unit, size in _SECONDS_IN.items() if seconds % size == 0)


def format_stamps(times: Indices) -> list[str]:
    return [f"{stamp}Z" for stamp in np.datetime_as_string(times.astype("datetime64[s]")).tolist()]


def format_stamp(time: int) -> str:
    return format_stamps(np.array([time]))[0]


def parse_timezone(name: str) -> tzinfo:
    """A zone such as Europe/London, or a fixed offset such as -08:00 or UTC+10."""
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?(\d\d))?", name, re.IGNORECASE)
    try:
        if offset:
            fixed = datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
            assert fixed is not None
            return fixed
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/London or UTC-08:00") from None


def format_offset(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"UTC{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if seconds else "UTC"
