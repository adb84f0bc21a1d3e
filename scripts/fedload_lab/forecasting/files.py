"""Readings and weather for a forecast, from any file that imports."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from fedload.errors import FedloadError, name_some
from fedload.series.layout import Layout
from fedload.series.readings import METER_FILE, READINGS_FILE, TARGET, Meter, Readings, read_meter
from fedload_lab.importing import intake
from fedload_lab.importing.importer import Importer
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import find_files, open_tables
from fedload_lab.importing.weather import Weather

_OWN_OPTIONS = {"--stamps", "--unit", "--timezone", "--dates", "--cumulative", "--no-cumulative", "--weather"}


def read_one(
    path: Path, client: str | None, meter: Meter, layout: Layout, options: ImportOptions
) -> tuple[Readings, bool]:
    """One client's readings with any weather, and whether their unit was assumed."""
    found, is_unit_assumed = read_file(path, meter, options)
    if client not in found and len(found) > 1:
        raise FedloadError(f"{path} holds {name_some(list(found))}, and not {client}.")
    name = client if client in found else next(iter(found))
    weather = read_weather(options, meter, layout, [name])
    return weather.joined(name, found[name]) if weather else found[name], is_unit_assumed


def read_file(path: Path, meter: Meter, options: ImportOptions) -> tuple[dict[str, Readings], bool]:
    """Reads a file with the importer, as for training. Also returns whether its unit was assumed."""
    file = path / READINGS_FILE if (path / READINGS_FILE).is_file() else path
    is_in_a_data_set = file.name == READINGS_FILE and file.with_name(METER_FILE).is_file()
    meter = read_meter(file.parent).model_copy(update={"step": meter.step}) if is_in_a_data_set else meter
    timezone = options.timezone or meter.timezone or None
    options = replace(
        options, step=meter.step, timezone=timezone, keep_future=True, weather=None, weather_clock=None
    )
    is_unit_assumed = False
    # The file has the columns of a data set's readings.
    if next(open_tables(find_files([file])[0])).keys[:2] == ["time", TARGET]:
        is_unit_assumed = not (options.unit or is_in_a_data_set)
        stamps = options.stamps or "start"
        options = replace(options, unit=options.unit or meter.unit, stamps=stamps, value_columns=(TARGET,))
    try:
        with closing(Importer(options, None, lambda *_: None, meter)) as importer:
            found = dict(importer.clients([file]))
    except FedloadError as error:
        if set(re.findall(r"--[a-z-]+", str(error))) <= _OWN_OPTIONS:
            raise
        raise FedloadError(
            f"{error}\nSuch options go to `fedload import`; then give the client's folder."
        ) from None
    if is_in_a_data_set:
        [readings] = found.values()
        own = meter.model_copy(update={"unit": readings.meter.unit})
        found = {file.resolve().parent.name: replace(readings, meter=own)}
    return found, is_unit_assumed


def read_weather(options: ImportOptions, meter: Meter, layout: Layout, clients: list[str]) -> Weather | None:
    if not options.weather:
        return None
    options = replace(
        options, timezone=options.timezone or meter.timezone or None, known_ahead=layout.known_ahead
    )
    weather = intake.read_weather(options, clients)
    if not set(weather.columns) & {*layout.columns, layout.daylight}:
        raise FedloadError(
            f"{options.weather} has {name_some(weather.columns)}, "
            f"and the model was trained with {name_some(layout.columns) or 'no weather'}."
        )
    return weather
