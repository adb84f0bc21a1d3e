"""A backtest's result files, from the forecasts that its clients kept and the logs of its days."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedload.basics import Floats, Indices
from fedload.client.adaptation import forecast_with
from fedload.client.daily_forecasts import REPLAYED
from fedload.client.forecaster import Feeding
from fedload.client.kept_model import open_kept_model
from fedload.client.learner import Learner
from fedload.errors import FedloadError
from fedload.evaluation.fleet import federated_result
from fedload.evaluation.forecasts import COLUMN_SUFFIXES, Forecasts
from fedload.evaluation.metrics import Metrics
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.feeders.forecast import FeederForecast
from fedload.files import write_atomically
from fedload.protocol.schedule import DayLog, Schedule
from fedload.series.readings import read_readings
from fedload.series.windows import Windows
from fedload.user_code import UserFiles
from fedload_lab.backtests.folder import BacktestFolder
from fedload_lab.backtests.periods import FIRST_MODEL, period_tables
from fedload_lab.execution.feeder_results import write_feeder_tables
from fedload_lab.forecasting.feeders import lab_feeders
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.study import Study


def write_backtest_results(
    folder: BacktestFolder, study: Study, schedule: Schedule, days: Sequence[DayLog], workers: int | None
) -> None:
    files, result = folder.files, federated_result(study.experiment.methods)
    with worker_pool(workers, files.logs / "workers.log") as pool:
        score = partial(_score_client, folder, study.user_files, result)
        scores = dict(
            zip(study.roles, pool.map(score, study.roles, study.dataset.folders.values()), strict=True)
        )
    rows = [
        {"client": client, "role": study.roles[client], "method": method} | metrics
        for client, by_method in scores.items()
        for method, metrics in by_method.items()
    ]
    if not rows:
        raise FedloadError("Too little data: no forecast of the backtest has a reading to compare with.")
    files.write_table("metrics", pd.DataFrame(rows))
    forecasts: dict[str, list[FeederForecast]] = defaultdict(list)
    for forecast in (each for day in days for each in day.feeders.forecasts):
        forecasts[forecast.feeder].append(forecast)
    if forecasts:
        feeders = (
            each for each in lab_feeders(study.dataset.folders, study.experiment) if each.name in forecasts
        )
        write_feeder_tables(
            files, forecasts, {each.name: each.load_over([day.day for day in days]) for each in feeders}
        )
    files.write_table("days", pd.DataFrame(map(_day_row, days)))
    trainings = (
        dict(each) | {"bytes_up": each.bytes.up, "bytes_down": each.bytes.down} for each in schedule.trainings
    )
    files.write_table("trainings", pd.DataFrame(trainings).drop(columns="bytes"))
    scored = [client for client, by_method in scores.items() if by_method]
    for name, table in period_tables(files, scored, result, schedule.timezone).items():
        files.write_table(name, table)
    files.write_checksums()


def _day_row(day: DayLog) -> dict[str, object]:
    problems = " ".join([*filter(None, [day.error]), *dict.fromkeys(day.feeders.problems.values())])
    counts = {"day": day.day, "model": day.model, "clients": day.asked, "forecasts": day.forecasts}
    return counts | {"bytes_up": day.bytes.up, "bytes_down": day.bytes.down, "problems": problems}


def _score_client(
    folder: BacktestFolder, user_files: UserFiles, result: str, client: str, path: Path
) -> dict[str, Metrics]:
    """Writes the client's forecasts.csv, with the naive forecasts and those of the first model."""
    daily = sorted((folder.files.client_states / client / REPLAYED).glob("*.csv"))
    if not daily:
        return {}
    first, readings = folder.first_model, read_readings(path)
    plan, global_model = (first / "plan").read_bytes(), (first / "model").read_bytes()
    model = open_kept_model(first / "clients" / client, "first", plan, global_model, user_files)
    # A device in another zone may repeat a forecast, so each origin counts once.
    kept = pd.concat(map(pd.read_csv, daily)).drop_duplicates(["cutoff", "time"])
    cutoffs, times = (_seconds(kept[name]) for name in ("cutoff", "time"))
    feeding = model.feeding or Feeding.for_new_meter(
        model.recipe.layout, readings.as_of(int(cutoffs[0]) + readings.step)
    )
    windows = Windows(readings.as_of(max(readings.end, int(times[-1]))), feeding.layout, feeding.scaling)
    origins, rows = np.unique((cutoffs - readings.start) // readings.step + 1, return_inverse=True)
    outputs = kept[[name for suffix in COLUMN_SUFFIXES if (name := f"forecast{suffix}") in kept]].to_numpy()
    own: Floats = np.full((len(origins), feeding.layout.horizon, outputs.shape[1]), np.nan)
    own[rows, (times - readings.start) // readings.step - windows.targets(origins)[rows, 0]] = outputs
    by_method = {result: own}
    # With private layers, a meter that joined later has no first model.
    if model.feeding or not model.recipe.personalization.has_private_weights:
        learner, is_adaptive = Learner(model.runtime, windows), model.recipe.personalization.adaptive
        by_method[FIRST_MODEL] = forecast_with(learner, model.weights, origins, is_adaptive, model.shared)
    by_method |= {name: forecast(windows, origins)[..., None] for name, forecast in NAIVE_FORECASTS.items()}
    scored = Forecasts(windows, origins, by_method)
    write_atomically(folder.files.clients / client / "forecasts.csv", scored.as_csv(client))
    return scored.metrics()


def _seconds(stamps: "pd.Series[str]") -> Indices:
    return np.array(stamps.tolist(), "S19").astype("datetime64[s]").astype(np.int64)
