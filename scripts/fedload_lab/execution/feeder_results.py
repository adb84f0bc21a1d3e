"""A run's feeders: each day's forecast from the server's sums, beside the load that was summed later."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial

import pandas as pd

from fedload.errors import FedloadError, name_some
from fedload.federation.feeder_book import WHOLE_FLEET
from fedload.federation.record import RunState
from fedload.feeders.forecast import FeederForecast, forecast_feeder
from fedload.feeders.load import FeederLoad
from fedload.files import write_atomically
from fedload.series.issue_times import IssueTimes
from fedload_lab.analysis.feeders import METRICS_TABLE, forecast_rows, peak_rows, score_feeder
from fedload_lab.forecasting.feeders import lab_feeders
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder


def write_feeder_results(
    state: RunState,
    loads: Sequence[FeederLoad],
    folder: RunFolder,
    dataset: DataSet | None,
    workers: int | None,
) -> list[str]:
    """Returns a sentence for each thing that the user should know."""
    loads, experiment = [load for load in loads if load.members], state.experiment
    for load in loads:
        write_atomically(folder.feeders / load.name / "load.json", load.encode())
    times = {load.name: IssueTimes(load.timezone, state.layout.issue) for load in loads}
    days = {name: each.days_within(*state.layout.span("test")) for name, each in times.items()}
    with worker_pool(workers if len(loads) > 2 else 0) as pool:
        replayed = pool.map(partial(_replay, state.layout.issue), loads, days.values())
        forecasts = dict(zip(days, replayed, strict=True))
    actual = {load.name: load for load in loads}
    # The server's sums hold guesses for the homes that were away, so the lab scores against the whole load.
    if (experiment.faults.dropout or experiment.faults.away) and dataset and dataset.folders:
        homes = {client: dataset.folders[client] for client in state.roles}
        actual |= {
            each.name: each.load_over(days[each.name])
            for each in lab_feeders(homes, experiment)
            if days.get(each.name)
        }
    unscored = write_feeder_tables(folder, forecasts, actual)
    notes = [load.problem for load in loads if load.problem]
    if [load.name for load in loads] == [WHOLE_FLEET]:
        notes.append(
            "No client names a feeder, so the whole fleet is one. `fedload import --feeders` names them."
        )
    if off := sorted(state.roles.keys() - {home for load in loads for home in load.members}):
        notes.append(
            f"In no feeder's sum at the end, having no feeder or no recent readings: {name_some(off)}."
        )
    if unscored and experiment.data.has_test:
        notes.append(
            f"These feeders have too few sums for a forecast of the test period: {name_some(unscored)}."
        )
    return notes


def write_feeder_tables(
    folder: RunFolder, forecasts: Mapping[str, Sequence[FeederForecast]], actual: Mapping[str, FeederLoad]
) -> list[str]:
    """Returns the feeders that could not be scored."""
    scores = {}
    for name, own in forecasts.items():
        if own and not (rows := forecast_rows(own, actual[name])).empty:
            folder.write_table(f"feeders/{name}/forecasts", rows)
            folder.write_table(f"feeders/{name}/peaks", peak_rows(own, actual[name]))
            scores[name] = score_feeder(rows)
    if scores:
        folder.write_table(METRICS_TABLE, pd.concat(scores.values()))
    return [name for name in forecasts if name not in scores]


def _replay(issue: int | None, load: FeederLoad, days: Sequence[date]) -> list[FeederForecast]:
    forecasts = []
    for day in days:
        with suppress(FedloadError):  # A day with too few sums before it has no forecast.
            forecasts.append(forecast_feeder(load, IssueTimes(load.timezone, issue), day))
    return forecasts
