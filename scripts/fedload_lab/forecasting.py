"""A client's next forecast, from a finished run and its latest readings."""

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


def next_forecast(run: RunFolder, client: str, file: Path, options: ImportOptions) -> pd.DataFrame:
    folder = run.client_folder(client)
    feeding = Feeding.read(folder / "feeding.json")
    times, inputs = feeding.next_inputs(_latest_readings(file, client, feeding.meter, options))
    _, runtime = open_plan((run.path / "plan.xz").read_bytes(), run.model_file(run.plan().recipe.model.name))
    [values] = predict(runtime, np.load(folder / "personal.npy"), inputs)
    columns = {f"forecast{suffix}": column for suffix, column in zip(COLUMN_SUFFIXES, values.T, strict=False)}
    return pd.DataFrame({"time": format_stamps(times), **columns, "unit": feeding.meter.unit})


def _latest_readings(file: Path, client: str, meter: Meter, options: ImportOptions) -> Readings:
    """Through the importer, so that a file may come as it did for training."""
    file = file / READINGS_FILE if (file / READINGS_FILE).is_file() else file
    options = replace(options, step=meter.step, timezone=options.timezone or meter.timezone, keep_future=True)
    if next(open_tables(find_files([file])[0])).keys[:2] == ["time", TARGET]:  # a data set's own file
        options = replace(options, unit=options.unit or meter.unit, value_column=TARGET, cumulative=False)
    with closing(Importer(options, None, lambda *_: None)) as importer:
        importer.read([file])
        found = dict(importer.clients())
    if client not in found and len(found) > 1:
        raise FedloadError(f"{file} holds {name_some(list(found))}, and not {client}.")
    return found.get(client) or next(iter(found.values()))
