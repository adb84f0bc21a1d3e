"""Green Button's XML (NAESB ESPI): an Atom feed whose entries point to each other by links."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from fedload.basics import HOUR
from fedload.errors import FedloadError
from fedload.series.calendar import country_of
from fedload_lab.importing.cleaning import looks_cumulative, register_differences
from fedload_lab.importing.intervals import usual_gap
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.readers.espi_zones import country_of_currency, find_zone
from fedload_lab.importing.readers.text import table_of_rows
from fedload_lab.importing.table import File, Table

MAX_BYTES = 100_000_000
_WATT_HOURS = "72"
_FORWARD, _NET, _REVERSE = "1", "4", "19"  # flow directions
_ELECTRICITY = ("", "0", "1", "2")  # commodities: none stated, and metered on either side of a transformer
_REGISTERS = ("1", "2", "3", "9")  # the accumulation behaviours of a running total


class _Series(NamedTuple):
    direction: str
    is_register: bool


class _Entry(NamedTuple):
    address: str
    related: list[str]
    element: Element


def read_green_button(file: File) -> Iterator[Table]:
    with file.open() as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FedloadError(f"{file.path} is over {MAX_BYTES // 10**6} MB, the limit for XML.")
    feed = ElementTree.fromstring(content)
    types, meter_readings = _entries(feed, "ReadingType"), _entries(feed, "MeterReading")
    meters: dict[str, dict[_Series, list[tuple[int, float]]]] = {}
    for block in _entries(feed, "IntervalBlock"):
        if (kind := _reading_type(block, meter_readings, types)) is None:
            raise FedloadError(
                f"{file.path}: no link says which ReadingType, and so which unit, a block has."
            )
        meter = block.address.partition("/MeterReading")[0].rpartition("/")[2] * (
            "/MeterReading" in block.address
        )
        series = _Series(
            _text(kind, "flowDirection") or _FORWARD, _text(kind, "accumulationBehaviour") in _REGISTERS
        )
        is_electricity = _text(kind, "uom") == _WATT_HOURS and _text(kind, "commodity") in _ELECTRICITY
        if (
            is_electricity
            and series.direction in (_FORWARD, _NET, _REVERSE)
            and (readings := list(_readings(block.element, kind)))
        ):
            meters.setdefault(meter, {}).setdefault(series, []).extend(readings)
    if not meters:
        raise FedloadError(f"{file.path} has no Green Button readings of electricity, an hour apart or less.")
    for meter, by_series in meters.items():
        rows = list(_rows(by_series))
        table = table_of_rows(file, iter([["start time", "direction", "energy (Wh)"], *rows]))
        assert table
        part = f"{file.path.stem}-{meter}" if len(meters) > 1 else ""
        yield replace(
            table, layout=_layout(feed, datetime.fromtimestamp(int(rows[0][0]), UTC).year), part=part
        )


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


def _readings(block: Element, kind: Element) -> Iterator[tuple[int, float]]:
    """Yields each reading's start and Wh. Readings with no timePeriod count on from their block's start."""
    exponent, usual = _text(kind, "powerOfTenMultiplier") or "0", int(_text(kind, "intervalLength") or 0)
    for part in block.iterfind(".//{*}IntervalBlock"):
        start = part.findtext("{*}interval/{*}start", "")
        for reading in part.iterfind("{*}IntervalReading"):
            start, duration = _text(reading, "start") or start, int(_text(reading, "duration") or usual)
            if not start:
                raise ValueError(
                    "a reading has no timePeriod, and its block has no start or no intervalLength"
                )
            if duration <= HOUR:  # Daily and monthly totals are left out.
                yield (
                    int(start),
                    float(f"{value}e{exponent}") if (value := _text(reading, "value")) else math.nan,
                )
            start = str(int(start) + duration) if duration else ""


def _rows(by_series: dict[_Series, list[tuple[int, float]]]) -> Iterator[list[str]]:
    """Yields the table's rows. Net flow includes both directions, so where it exists it is used alone."""
    forward, net, reverse = (_energy(by_series, direction) for direction in (_FORWARD, _NET, _REVERSE))
    length = min(usual_gap(np.unique([start for start, _ in net])), HOUR) or 1
    # Import and export may have shorter intervals within those of the net flow.
    phase = net[0][0] % length if net else 0
    has_net = {(start - phase) // length for start, value in net if not math.isnan(value)}
    for label, readings in ("import", forward), ("import", net), ("export", reverse):
        for start, value in readings:
            if (readings is net) == ((start - phase) // length in has_net):
                yield [str(start), label, "" if math.isnan(value) else f"{value:.15g}"]


def _energy(by_series: dict[_Series, list[tuple[int, float]]], direction: str) -> list[tuple[int, float]]:
    """One direction's energy in each interval. A running total is used only if the feed has nothing else."""
    if readings := by_series.get(_Series(direction, False)):
        return readings
    starts, values = np.array(
        sorted(readings := by_series.get(_Series(direction, True), [])) or np.empty((0, 2))
    ).T
    # Some feeds mislabel each interval's energy as a running total. A true net total may fall, but is far
    # larger than its changes.
    is_register = looks_cumulative(values) or (
        direction == _NET
        and np.nanmin(np.abs(values), initial=np.inf) > 100 * np.nanmax(np.abs(np.diff(values)), initial=0)
    )
    if len(starts) < 2 or not is_register:
        return readings
    changes = np.diff(values, append=np.nan) if direction == _NET else register_differences(values)
    changes[np.diff(starts, append=0) != usual_gap(np.unique(starts))] = np.nan
    return list(zip(starts.astype(int).tolist(), changes.tolist(), strict=True))


def _layout(feed: Element, year: int) -> FileLayout:
    """The feed's zone and country. Countries may share a zone, so the currency decides the holidays."""
    country = country_of_currency(_text(feed, "currency"))
    offset, shift = (int(_text(feed, name) or 0) for name in ("tzOffset", "dstOffset"))
    zone = find_zone(offset, shift, [_text(feed, "dstStartRule"), _text(feed, "dstEndRule")], year, country)
    is_its_region = zone and country and (country_of(zone) or "").startswith(country)
    return FileLayout(
        name="Green Button",
        signature=(),
        clock="UTC",
        timezones=(zone,) if zone else (),
        needs_timezone=not zone,
        country=None if is_its_region else country or "",
    )


def _text(element: Element, name: str) -> str:
    return (element.findtext(f".//{{*}}{name}") or "").strip()
