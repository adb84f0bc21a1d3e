"""The spellings of one stamp: a date, a time of day and an offset. Each parser raises ValueError."""

import re
from datetime import date
from functools import lru_cache

from fedload.basics import DAY, HOUR
from fedload_lab.importing.options import DateOrder

# Digits with no colon are a time of day only straight after a T. \B ensures that, and rules out a year.
_CLOCK = r"\d\d?[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?|\d\d?\s*[ap]m|\B\d{6}|\B\d{4}"
# Only abbreviations with one meaning are listed. CST, BST and IST have several.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "aest": 10, "aedt": 11}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_OFFSET = "|".join([*_ZONE_HOURS, r"(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?"])
# This matches a range such as "00:00 to 01:00", whose start is the stamp.
RANGE = "(?:\\s+(?:[-\u2013]|[a-z]{1,5})\\s+|/)\\d"
_RANGE_END = rf"(?:{RANGE}.*)?"
STAMP = rf"(?i)^(?P<date>.*?\d)(?:(?:t|[\s,_]+)(?P<clock>{_CLOCK})\s*(?P<offset>{_OFFSET})?{_RANGE_END})?$"

_MONTHS = ["january", "february", "march", "april", "may", "june"]
_MONTHS += ["july", "august", "september", "october", "november", "december"]
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*"
_NUMERIC_DATE = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_EPOCH = date(1970, 1, 1)


def looks_like_date(cell: str) -> bool:
    match = len(cell) < 60 and re.match(STAMP, cell.strip())
    # Bare digits could as well be an id or a reading.
    if not match or (match["date"].isdigit() and not match["clock"]):
        return False
    return any(_is_date(match["date"], order) for order in ("dmy", "mdy"))


def open_fields(text: str) -> tuple[int, str, int, str] | None:
    """The three fields and the separator of a date whose order is ambiguous, such as 01/02/2024."""
    match = _NUMERIC_DATE.fullmatch(re.sub(_WEEKDAY, "", text.lower()))
    return match and (int(match[1]), match[2], int(match[3]), match[4])


@lru_cache(maxsize=1 << 16)
def parse_date(text: str, order: DateOrder | None) -> int:
    """Seconds from 1970 to that day's start."""
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", re.sub(_WEEKDAY, "", text.lower()))
    fields = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", plain))
    words = [field for field in fields if not field.isdigit()]
    if len(fields) != 3 or len(words) > 1 or ":" in text:
        raise ValueError(text)
    if len(fields[0]) == 4:
        order = "ymd"
    elif words and order != "ymd":
        order = "mdy" if words[0] == fields[0] else "dmy"
    if not order:
        raise ValueError(text)
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        raise ValueError(text)
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 70 else 1900)
    return (date(full_year, _month(month), int(day)) - _EPOCH).days * DAY


@lru_cache(maxsize=1 << 17)
def parse_clock(text: str) -> int:
    """Seconds from the day's start, up to 24:00. A bare number is an hour, or HHMM."""
    match = re.fullmatch(
        r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*(?:([ap])\.?m\.?|uhr)?"
        r"(?:\s*(?:-|to)\s*\d\d?:\d\d.*)?",
        text.lower(),
    )
    if not match:
        raise ValueError(text)
    hour, minute, second = int(match[1]), int(match[2] or 0), float((match[3] or "0").replace(",", "."))
    if match[4]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (match[4] == "p")
    seconds = hour * HOUR + minute * 60 + round(second)
    if minute > 59 or second >= 61 or seconds > DAY:
        raise ValueError(text)
    return seconds


def parse_offset(text: str) -> int:
    match = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if not match:
        return _ZONE_HOURS[text.lower()] * HOUR
    if int(match[2]) > 14:
        raise ValueError(text)
    return int(match[1] + "1") * (int(match[2]) * HOUR + int(match[3] or 0) * 60)


def _month(field: str) -> int:
    if field.isdigit():
        return int(field)
    [number] = (number for number, name in enumerate(_MONTHS, 1) if len(field) > 2 and name.startswith(field))
    return number


def _is_date(text: str, order: DateOrder) -> bool:
    try:
        parse_date(text, order)
    except (ValueError, OverflowError):
        return False
    return True
