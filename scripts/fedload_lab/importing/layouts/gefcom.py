"""GEFCom2012: a row for each zone or station and day. The publisher states no time zone."""

from dataclasses import replace

from fedload_lab.importing.layouts.base import FileLayout

_DAY = ("year", "month", "day")

GEFCOM_LOAD = FileLayout(
    name="GEFCom2012",
    signature=("zone_id", *_DAY, "h1", "h24"),
    client="zone_id",
    time=_DAY,
    unit="kW",
    timezones=("UTC",),
    country="US",
    whole_numbers=True,
)

GEFCOM_TEMPERATURE = replace(
    GEFCOM_LOAD,
    name="GEFCom2012 temperature",
    signature=("station_id", *_DAY, "h1", "h24"),
    client="station_id",
    unit=None,
    weather="temperature",
)
