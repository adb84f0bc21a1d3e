"""What the words in a header usually mean. Each constant is a pattern for one word of a column's key."""

import re

from fedload_lab.importing.names import column_key
from fedload_lab.importing.units import split_unit

HOLDER = "client|meter|house|household|home|customer|site|building|station|zone|region|user|device|account"
PART = "phase|l|ch|channel|ct|circuit|tariff|rate|register|appliance|sub"  # the parts of one meter
TARIFF = r"peak|offpeak|on|off|mid|shoulder|day|night|tariff|t?\d"
_ID = "(unique_?|data|lcl|item_|series_|entity_)?id"
CLIENT = rf"{_ID}|name|mpan|mprn|nmi|({HOLDER})_?(id|name|no|number|serial)?"
SOLAR = "solar|pv|generation|production"
_LOAD = f"y|power|load|value|reading|consumption|usage|use|demand|energy|electricity|output|{SOLAR}"
_QUALIFIER = (
    "active|real|total|net|mean|avg|average|meter|read|electric|electrical|grid|global|hourly|hh|interval"
)
IMPORT = "import|imported|imports|delivered|consumed|consumption|usage|bezug"
EXPORT = "export|exported|exports|received|feed_?in|return|returned|surplus|einspeisung"
# These may stand beside a direction without changing what is meant. `[eb]\d` are NEM12's channels.
_HARMLESS = (
    rf"active|energy|power|electric(ity)?|grid|interval|sensor|solar|generation|to|from|[eb]\d|{TARIFF}"
)
WEATHER = (
    "weather|temp|temperature?|humidity|pressure|wind|windspeed|irradiance|ghi|clouds?|cloudcover|rain|rainfall"
    "|precip|precipitation"
)
NOT_ELECTRICITY = "gas|water|price|cost|reactive|apparent|kvarh?"
_NOT_LOAD = (
    f"{WEATHER}|{NOT_ELECTRICITY}|volt|voltage|frequency|kva|factor|quality|flag|status|holiday|weekday"
    "|capacity|notes?|comments?|timezone|tz|duration"
)
_OTHER_UNIT = re.compile(r"[€$£°%³]|[(\[](eur|usd|gbp|p|m3|v|a|hz|w/m2)[)\]]", re.IGNORECASE)
SUMMARY = "total|sum|mean|average"
BOOKKEEPING = rf"|id|index|unnamed_\d+|row|year|month|day|hour|minute|week|{SUMMARY}|unix|unixtime|epoch"
TIME = "time|timestamp|datetime|date|datum|zeit|ds|ts|dt|tstp|epoch|unix|unixtime|utc|start|year"
CLOCK = "time|hour|hr|he|start|from|end|ending|uhrzeit|zeit|heure|hora"
START = "start|starting|starttime|begin|beginning|from"
END = "end|ende|ending|endtime|he|to|until|bis"
RECORD_KEEPING = "created|updated|inserted|modified|received|exported|revision"


def has_word(header: str, words: str) -> bool:
    """`IntervalEnd` has the word end, as `interval_end` does."""
    keys = column_key(header), column_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", header))
    return any(re.search(rf"(?:^|_)(?:{words})(?:_|$)", key) for key in keys)


def direction(name: str) -> int:
    """1 for import and -1 for export. 0 if a word leaves doubt, as in `Export price`."""
    key = re.sub(rf"(?<![^_])({_HARMLESS})(?![^_])", "", column_key(split_unit(name)[0])).strip("_")
    if re.fullmatch(IMPORT, key):
        return int(not has_word(name, "to|solar|generation"))
    return -1 if re.fullmatch(EXPORT, key) and not has_word(name, "from") else 0


def names_a_time(header: str) -> bool:
    return len(header) < 40 and has_word(header, TIME)


def names_only_load(header: str) -> bool:
    """Whether a header names only load, as `Total load (kW)` does. `Load 17` also names a client."""
    name, unit = split_unit(header)
    words = column_key(name).split("_")
    if not all(re.fullmatch(f"{_LOAD}|{_QUALIFIER}|", word) for word in words):
        return False
    return any(re.fullmatch(_LOAD, word) for word in words) or bool(unit and words != ["total"])


def hints_at_load(header: str) -> bool:
    return bool(split_unit(header)[1]) or has_word(header, f"{_LOAD}|{IMPORT}|{EXPORT}")


def rules_out_load(header: str) -> bool:
    """Whether a header cannot be load: true for `Current (A)`, and false for `Current` or `Wind power`."""
    if re.fullmatch(BOOKKEEPING, column_key(header)):
        return True
    if split_unit(header)[1]:
        return False
    return bool(_OTHER_UNIT.search(header)) or (has_word(header, _NOT_LOAD) and not hints_at_load(header))
