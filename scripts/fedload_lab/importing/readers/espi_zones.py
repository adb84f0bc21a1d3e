"""From Green Button's offset and daylight-saving rules to a time zone, and perhaps a country."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta

from fedload.series.times import format_offset, parse_timezone

_NO_RULE = 0xFFFFFFFF
_COUNTRIES = {"840": "US", "124": "CA", "36": "AU", "554": "NZ", "826": "GB"}  # by currency, in ISO 4217
# One zone stands for each set of rules. A Canadian feed tries Canada's first, as its holidays go by region.
_CANADIAN = ["America/Toronto", "America/Winnipeg", "America/Edmonton", "America/Vancouver"]
_ZONES = [
    *(
        f"America/{city}"
        for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax", "St_Johns")
    ),
    *(
        "Europe/London",
        "Europe/Berlin",
        "Europe/Helsinki",
        "Australia/Sydney",
        "Australia/Adelaide",
        "Pacific/Auckland",
    ),
]


def country_of_currency(currency: str) -> str | None:
    return _COUNTRIES.get(currency.lstrip("0"))


def find_zone(offset: int, shift: int, rules: list[str], year: int, country: str | None) -> str | None:
    """A known zone whose clocks change on the days of the start and the end rule, or None."""
    numbers = [int(rule or "0", 16) for rule in rules]
    if not shift or {0, _NO_RULE} & set(numbers):
        return format_offset(offset)
    start, end = (_day_of(rule, year) for rule in numbers)
    days = start - timedelta(1), start, end - timedelta(1), end
    for name in _CANADIAN * (country == "CA") + _ZONES:
        at_noon = [datetime.combine(day, time(12), parse_timezone(name)).utcoffset() for day in days]
        if at_noon == [timedelta(seconds=offset + shift * is_summer) for is_summer in (0, 1, 1, 0)]:
            return name
    return None


def _day_of(rule: int, year: int) -> date:
    """ESPI's DstRuleType packs a month, an operator, a day and a weekday above the time of day."""
    month, operator, day, weekday = rule >> 28, rule >> 25 & 7, rule >> 20 & 31, rule >> 17 & 7
    if operator == 0:
        return date(year, month, day)
    # The rule means the first such weekday on or after a day: a given one, or the start of week 1 to 5 or
    # of the month's last seven days.
    earliest = (
        day if operator == 1 else monthrange(year, month)[1] - 6 if operator == 7 else 7 * (operator - 2) + 1
    )
    first = date(year, month, 1) + timedelta(earliest - 1)
    return first + timedelta((weekday - first.isoweekday()) % 7)
