"""The publishers' layouts that are recognized by their headers."""

import re

from fedload_lab.importing.layouts.aemo import AEMO
from fedload_lab.importing.layouts.ausgrid import AUSGRID
from fedload_lab.importing.layouts.base import FileLayout
from fedload_lab.importing.layouts.gefcom import GEFCOM_LOAD, GEFCOM_TEMPERATURE
from fedload_lab.importing.layouts.green_button import GREEN_BUTTON
from fedload_lab.importing.layouts.hue import HUE, HUE_WEATHER
from fedload_lab.importing.layouts.low_carbon_london import LOW_CARBON_LONDON
from fedload_lab.importing.layouts.pecan_street import PECAN_STREET
from fedload_lab.importing.layouts.pvod import PVOD
from fedload_lab.importing.names import column_key

LAYOUTS = (
    AEMO,
    AUSGRID,
    GEFCOM_LOAD,
    GEFCOM_TEMPERATURE,
    GREEN_BUTTON,
    HUE,
    HUE_WEATHER,
    LOW_CARBON_LONDON,
    PECAN_STREET,
    PVOD,
)

ANY_TABLE = FileLayout(name="table", signature=(), inputs=".+")


def recognize(header: list[str]) -> FileLayout | None:
    keys = [column_key(name) for name in header]
    spelled = tuple(name.strip().lower() for name in header if name.strip())
    for layout in LAYOUTS:
        if layout.exact and spelled != layout.signature:
            continue
        if all(any(map(re.compile(column).fullmatch, keys)) for column in layout.signature):
            return layout
    return None
