"""A client's next forecast, from a finished run and its latest readings."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedload.client.forecaster import Feeding
from fedload.client.learner import predict
from fedload.client.runtime import open_plan
from fedload.errors import FedloadError, name_some
from fedload.evaluation.forecasts import COLUMN_SUFFIXES
from fedload.series.readings import READINGS_FILE, TARGET, Meter, Readings
from fedload.series.times import format_stamps
from fedload_lab.importing.importer import Importer
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.sources import find_files, open_tables
from fedload_lab.run_folder import RunFolder


def next_forecast(
    run: RunFolder, client: str, file: Path, options: ImportOptions, warn: Callable[[str], None]
) -> pd.DataFrame:
    folder = run.client_folder(client)
    feeding = Feeding.read(folder / "feeding.json")
    file = file / READINGS_FILE if (file / READINGS_FILE).is_file() else file
    found = _import(file, feeding.meter, options)
    others = set(run.summary()["roles"]) - {client}
    if client not in found and (len(found) > 1 or others & set(found)):
        raise FedloadError(f"{file} holds {name_some(list(found))}, and not {client}.")
    if file.name == READINGS_FILE and (owner := file.resolve().parent.name) in others:
        raise FedloadError(f"{file} is in the folder of {owner}, not of {client}.")
    readings = found.get(client) or next(iter(found.values()))
    times, inputs = feeding.next_inputs(readings)
    if read := np.count_nonzero(~np.isnan(readings.power[readings.index(int(times[0])) :])):
        warn(f"This is the forecast of the last midnight, and {read} of its steps are read already.")
    _, runtime = open_plan(run.plan_file.read_bytes(), run.user_files())
    [values] = predict(runtime, np.load(folder / "personal.npy"), inputs)
    columns = {f"forecast{suffix}": column for suffix, column in zip(COLUMN_SUFFIXES, values.T, strict=False)}
    return pd.DataFrame({"time": format_stamps(times), **columns, "unit": feeding.meter.unit})


def _import(file: Path, meter: Meter, options: ImportOptions) -> dict[str, Readings]:
    """Through the importer, so that a file may come as it did for training."""
    options = replace(options, step=meter.step, timezone=options.timezone or meter.timezone, keep_future=True)
    if next(open_tables(find_files([file])[0])).keys[:2] == ["time", TARGET]:  # a data set's own file
        options = replace(options, unit=options.unit or meter.unit, value_column=TARGET, cumulative=False)
    with closing(Importer(options, None, lambda *_: None)) as importer:
        return dict(importer.clients([file]))
