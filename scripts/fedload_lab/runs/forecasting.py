"""A client's next forecast, from a finished run and its latest readings."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedload.basics import DAY, Floats
from fedload.client.adaptation import forecast_with
from fedload.client.correction import MEMORY_DAYS
from fedload.client.learner import Learner
from fedload.client.runtime import open_plan
from fedload.errors import FedloadError, name_some
from fedload.evaluation.forecasts import COLUMN_SUFFIXES
from fedload.series.readings import METER_FILE, READINGS_FILE, TARGET, Meter, Readings, read_meter
from fedload.series.times import format_stamp, format_stamps
from fedload.series.windows import Windows
from fedload_lab.importing.importer import Importer
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import find_files, open_tables
from fedload_lab.runs.folder import RunFolder

# Readings this many times above or below the run's are more likely in another unit than a change of load.
MAX_LEVEL_RATIO = 20
_OWN_OPTIONS = {"--stamps", "--unit", "--timezone", "--dates", "--cumulative", "--no-cumulative"}


def next_forecast(
    run: RunFolder, client: str, file: Path, options: ImportOptions, warn: Callable[[str], None]
) -> pd.DataFrame:
    run.require_client(client)
    feeding, weights = run.feeding(client), run.weights(client)
    file = file / READINGS_FILE if (file / READINGS_FILE).is_file() else file
    found, is_unit_assumed = _import(file, feeding.meter, options)
    others = set(run.complete_summary().roles) - {client}
    if client not in found and (len(found) > 1 or others & set(found)):
        raise FedloadError(f"{file} holds {name_some(list(found))}, and not {client}.")
    if file.name == READINGS_FILE and (owner := file.resolve().parent.name) in others:
        raise FedloadError(f"{file} is in the folder of {owner}, not of {client}.")
    readings = found.get(client) or next(iter(found.values()))
    windows, origin = feeding.next_origin(readings)
    if doubt := _unit_doubt(windows, run.forecasts(client)["y"].to_numpy(), is_unit_assumed):
        if not options.unit:
            raise FedloadError(
                f"{file}: {doubt} Give their unit with --unit, even if it is {readings.meter.unit}."
            )
        warn(f"{file}: {doubt}")
    for warning in _warnings(readings, windows, int(origin[0])):
        warn(warning)
    recipe, runtime = open_plan(run.plan_file.read_bytes(), run.user_files())
    is_adaptive = recipe.personalization.adaptive
    shared = run.weights(client, "shared") if is_adaptive else None
    if is_adaptive and (days := _short_history(windows, int(origin[0]))) is not None:
        warn(f"The file has {days} days of readings. The correction is better with {MEMORY_DAYS} or more.")
    is_covered = windows.schedule.is_covered(origin)
    values = forecast_with(Learner(runtime, windows), weights, origin, is_adaptive, shared)[is_covered]
    targets = windows.targets(origin)[is_covered]
    values[feeding.is_dark(readings, targets)] = 0
    times = readings.times(targets)
    columns = {f"forecast{suffix}": column for suffix, column in zip(COLUMN_SUFFIXES, values.T, strict=False)}
    return pd.DataFrame({"time": format_stamps(times), **columns, "unit": feeding.meter.unit})


def _import(file: Path, meter: Meter, options: ImportOptions) -> tuple[dict[str, Readings], bool]:
    """Reads a file with the importer, as for training. Also returns whether its unit was assumed."""
    options = replace(options, step=meter.step, timezone=options.timezone or meter.timezone, keep_future=True)
    is_unit_assumed = False
    # The file has the columns of a data set's readings.
    if next(open_tables(find_files([file])[0])).keys[:2] == ["time", TARGET]:
        is_in_a_data_set = file.name == READINGS_FILE and file.with_name(METER_FILE).is_file()
        unit = read_meter(file.parent).unit if is_in_a_data_set else meter.unit
        is_unit_assumed = not (options.unit or is_in_a_data_set)
        stamps = options.stamps or "start"
        options = replace(options, unit=options.unit or unit, stamps=stamps, value_columns=(TARGET,))
    try:
        with closing(Importer(options, None, lambda *_: None)) as importer:
            return dict(importer.clients([file])), is_unit_assumed
    except FedloadError as error:
        if set(re.findall(r"--[a-z-]+", str(error))) <= _OWN_OPTIONS:
            raise
        raise FedloadError(
            f"{error}\nSuch options go to `fedload import`; then give the client's folder."
        ) from None


def _unit_doubt(windows: Windows, scored: Floats, is_unit_assumed: bool) -> str | None:
    """Compares the recent readings with the run's test readings. Says why the unit seems wrong, if so."""
    readings, week = windows.readings, 7 * DAY // windows.layout.step
    recent = np.abs(readings.power[~np.isnan(readings.power)][-max(windows.layout.lookback, week) :])
    unit = readings.meter.unit
    if not (scored.any() and recent.any()):
        has_no_check = is_unit_assumed and recent.any()
        return "the file states no unit, and the run has no readings to tell it by." if has_no_check else None
    # The week with the highest mean is used, since the unit may change within a file.
    now = max(part.mean() for part in np.array_split(recent, max(len(recent) // week, 1)))
    then = np.abs(scored).mean()
    # A home may stand empty, so a low level casts doubt only on a unit that the file does not state.
    if now > MAX_LEVEL_RATIO * then or (is_unit_assumed and now < then / MAX_LEVEL_RATIO):
        return (
            f"read as {unit}, a week of its readings averages {now:,.4g}, and those in the run {then:,.4g}."
        )
    return None


def _short_history(windows: Windows, origin: int) -> int | None:
    """The days before the origin, if they are few and the file leaves out readings that the run had."""
    readings = windows.readings
    first = int(np.argmax(~np.isnan(readings.power)))
    days = (origin - first) * readings.step // DAY
    starts_late = readings.start + first * readings.step > windows.layout.boundaries[0] + DAY
    return days if days < MEMORY_DAYS and starts_late else None


def _warnings(readings: Readings, windows: Windows, origin: int) -> Iterator[str]:
    layout, start = windows.layout, readings.start + origin * readings.step
    if dropped := [
        each for each in windows.implausible if each.time >= start - layout.lookback * layout.step
    ]:
        named = name_some([each.describe(readings.meter.unit) for each in dropped])
        yield f"Implausible readings, treated as missing: {named}."
    first, end = (int(each[0]) for each in windows.schedule.spans(np.array([origin])))
    if (read := np.count_nonzero(~np.isnan(readings.power[origin:]))) and layout.issue is None:
        yield f"This is the forecast of the last midnight, and {read} of its steps are read already."
    elif read:
        date = np.datetime64(int(windows.schedule.local_times[first]) // DAY, "D")
        yield (
            f"This is the forecast for {date}, as issued at {layout.issue_name} on the day before. "
            f"It ignores the {read} readings since then."
        )
    elif readings.index(int(time.time())) > end + layout.max_gap:
        yield f"The file goes on, but its readings end before {format_stamp(start)}, when this is issued."
    day = readings.power[max(origin - DAY // layout.step, 0) : origin]
    if (gaps := np.count_nonzero(np.isnan(day))) > layout.max_gap and layout.encoder != "weather":
        yield f"{gaps} of the {len(day)} steps before the forecast have no reading."
