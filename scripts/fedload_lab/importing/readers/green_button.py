"""Green Button's XML (NAESB ESPI): an Atom feed whose entries point to each other by links."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fedload.errors import FedloadError
from fedload.series.times import format_offset
from fedload_lab.importing.readers.text import table_of_rows
from fedload_lab.importing.table import File, Table

MOST_BYTES = 100_000_000
_WATT_HOURS = "72"
_CHANNELS = {"1": "import", "4": "import", "19": "export"}  # by flow direction; 4 is net
_NORTH_AMERICAN_RULE = "360E2000"  # clocks go forward on the second Sunday of March
_NORTH_AMERICAN_ZONES = {
    -4: "America/Halifax",
    -5: "America/New_York",
    -6: "America/Chicago",
    -7: "America/Denver",
    -8: "America/Los_Angeles",
    -9: "America/Anchorage",
}


class _Entry(NamedTuple):
    address: str
    related: list[str]
    element: Element


def read_green_button(file: File) -> Iterator[Table]:
    with file.open() as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise FedloadError(f"{file.path} is over {MOST_BYTES // 10**6} MB, the limit for XML.")
    feed = ElementTree.fromstring(content)
    types, meter_readings = _entries(feed, "ReadingType"), _entries(feed, "MeterReading")
    rows_by_meter: dict[str, list[list[str]]] = {}
    for block in _entries(feed, "IntervalBlock"):
        if (kind := _reading_type(block, meter_readings, types)) is None:
            raise FedloadError(
                f"{file.path}: no link says which ReadingType, and so which unit, a block has."
            )
        meter = block.address.partition("/MeterReading")[0].rpartition("/")[2]
        if rows := list(_rows(block.element, kind)):
            rows_by_meter.setdefault(meter if "/MeterReading" in block.address else "", []).extend(rows)
    if not rows_by_meter:
        raise FedloadError(f"{file.path} has no Green Button readings of electricity, an hour apart or less.")
    for meter, rows in rows_by_meter.items():
        table = table_of_rows(file, iter([["start time", "direction", "energy (Wh)"], *rows]))
        assert table
        part = f"{file.path.stem}-{meter}" if len(rows_by_meter) > 1 else ""
        yield replace(table, timezone=_timezone(feed), part=part)


def _entries(feed: Element, kind: str) -> list[_Entry]:
    return [
        _Entry(next(iter(_links(entry, "self") + _links(entry, "up")), ""), _links(entry, "related"), entry)
        for entry in feed.iterfind("{*}entry")
        if entry.find(f"{{*}}content/{{*}}{kind}") is not None
    ]


def _links(entry: Element, relation: str) -> list[str]:
    return [link.get("href", "") for link in entry.iterfind(f"{{*}}link[@rel='{relation}']")]


def _reading_type(block: _Entry, meter_readings: list[_Entry], types: list[_Entry]) -> Element | None:
    for reading in meter_readings:
        if f"{block.address}/".startswith(tuple(f"{link}/" for link in (reading.address, *reading.related))):
            for kind in types:
                if kind.address in reading.related:
                    return kind.element
    return types[0].element if len(types) == 1 else None


def _rows(block: Element, kind: Element) -> Iterator[list[str]]:
    channel = _CHANNELS.get(_text(kind, "flowDirection") or "1")
    if _text(kind, "uom") != _WATT_HOURS or not channel:  # gas, water, demand
        return
    exponent = _text(kind, "powerOfTenMultiplier") or "0"
    for reading in block.iterfind(".//{*}IntervalReading"):
        if int(_text(reading, "duration") or 0) <= 3600:  # not a daily or monthly total
            value = _text(reading, "value")
            yield [_text(reading, "start"), channel, value and f"{value}e{exponent}"]


def _timezone(feed: Element) -> str:
    minutes = int(_text(feed, "tzOffset") or 0) // 60
    changes_clocks = (
        int(_text(feed, "dstOffset") or 0) and _text(feed, "dstStartRule").upper() == _NORTH_AMERICAN_RULE
    )
    if changes_clocks and minutes / 60 in _NORTH_AMERICAN_ZONES:
        return _NORTH_AMERICAN_ZONES[minutes // 60]
    return format_offset(60 * minutes)


def _text(element: Element, name: str) -> str:
    return (element.findtext(f".//{{*}}{name}") or "").strip()
