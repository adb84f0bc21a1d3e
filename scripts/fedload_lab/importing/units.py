"""Units of power and energy, and how headers spell them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple


class Unit(NamedTuple):
    symbol: str
    kilo: float  # its size in kW or kWh
    is_energy: bool


_SIZES = {"W": 1e-3, "kW": 1.0, "MW": 1e3, "GW": 1e6}
UNITS = {
    f"{power}{hours}".lower(): Unit(power + hours, kilo, is_energy=bool(hours))
    for power, kilo in _SIZES.items()
    for hours in ("", "h")
}

# These are units of gas, water or reactive energy, whose rows may stand between those of electricity.
OTHER_UNITS = re.compile(r"(?i)(.*[(\[])?([km]?var?h?|n?m[3³]|therms?|ccf|[mg]j|l|gal)[)\]]?")
_SPELLINGS = {r"(?i)(?<=w)h/h\b": "", r"(?i)(?<=kwh)s\b": "", "кВт[ ·*.]?(ч|год)": "kWh", "кВт": "kW"}
_IN_HEADER = re.compile(
    r"""[\s_(\[-]*(?:in[\s_])?
    (?: (?P<prefixed>kwh|(?<![a-z])(?:[kmg]\s?w[\s·]?h|[kmg]w|wh))
      | (?<![a-z])(?P<spelled>(?:kilo|mega)?watt)(?:s|(?P<hours>[\s_-]?hours?))?
      | (?:(?<=[(\[])|(?<=power[\s_])|(?<=load[\s_])|(?<=demand[\s_])
          |(?<=\bin\s)|(?<=:\s)|(?<=\bunit\s)|^)(?P<bare>w)
    )(?![a-z0-9]|\s*/\s*m)[)\]]?""",
    re.IGNORECASE | re.VERBOSE,
)


_UNIT = r"(?:[kmg]?wh?|(?:kilo|mega)?watt(?:[\s-]?hour)?s?)"
_STATEMENT = re.compile(rf"(?i)(?:^|[^\d\s]\s+|[(\[:=_]){_UNIT}[)\].]?$|(?:\bin |[(\[]){_UNIT}\b(?!\W*\d)")
# These prefixes change the unit after them: a price is per kWh, and some files count in thousands or 万.
_ANOTHER_UNIT = re.compile(r"(?i)(/|\bper|[(\[]\s*x?[\d.,]+|[万千百])\s*$")


def unit_in_title(title: Sequence[list[str]]) -> Unit | None:
    """The one unit that the lines above a header state, as in `Unit: kW` or `Values in kWh`.

    A unit with a number beside it or under it belongs to that number, as in a contract's `4.6 kW`.
    """
    cells = {(line, place): cell.strip() for line, row in enumerate(title) for place, cell in enumerate(row)}
    units = {
        split_unit(cell)[1]
        for (line, place), cell in cells.items()
        if _STATEMENT.search(cell)
        and not any(
            re.fullmatch(r"[\d.,]+", cells.get(near, ""))
            for near in ((line, place - 1), (line, place + 1), (line + 1, place))
        )
    } - {None}
    return units.pop() if len(units) == 1 else None


def split_unit(header: str) -> tuple[str, Unit | None]:
    """The header without the unit that it names, and that unit."""
    if not header.isascii() and _IN_HEADER.search(plain := unicodedata.normalize("NFKC", header)):
        header = plain  # The unit is written in full-width letters.
    for spelling, usual in _SPELLINGS.items():
        header = re.sub(spelling, usual, header)
    match = _IN_HEADER.search(header)
    if not match or "mW" in match[0]:  # "mW" could be milliwatts or a typo for megawatts.
        return header, None
    if _ANOTHER_UNIT.search(header[: match.start()]) and "(" not in match[0]:
        return header, None
    if spelled := match["spelled"]:
        symbol = {"k": "kw", "m": "mw", "w": "w"}[spelled[0].lower()] + "h" * bool(match["hours"])
    else:
        symbol = re.sub(r"[\s·]", "", match["prefixed"] or match["bare"]).lower()
    return (header[: match.start()] + header[match.end() :]).strip(" _-"), UNITS[symbol]
