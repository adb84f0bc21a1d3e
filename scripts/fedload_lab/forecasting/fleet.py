"""The next forecast from a run folder, for one client or for every client of a data set or a file."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from fedload.errors import DamagedFileError, FedloadError, name_some
from fedload.feeders.load import FeederLoad
from fedload.series.readings import Readings, read_readings
from fedload_lab.forecasting.feeders import next_from_readings, next_from_sums
from fedload_lab.forecasting.files import read_file, read_weather
from fedload_lab.forecasting.request import Request, Warn, checked_forecast
from fedload_lab.forecasting.run_models import RunModels
from fedload_lab.forecasting.table import Columns, stacked
from fedload_lab.importing.weather import Weather
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

MIN_FOR_WORKERS = 100  # For fewer clients, starting processes takes longer than the forecasts.
MAX_WARNINGS = 20


class _Result(NamedTuple):
    columns: Columns | None  # None if the client has no forecast
    issued: int | None
    notes: list[str]  # its warnings, or why it has no forecast


def forecast_from_run(run: RunFolder, request: Request, warn: Warn) -> Columns:
    if request.feeders:
        return _forecast_feeders(run, request, warn)
    models = RunModels(run)
    sources, is_unit_assumed = _sources(run, models, request)
    weather = read_weather(request.options, models.meter(request.client), models.recipe.layout, list(sources))
    job = _Job(run, request, weather, is_unit_assumed)
    if unseen := sorted(sources.keys() - models.clients):
        warn(f"The run's folder has no personal model for {name_some(unseen)}, so the global model is used.")
    if request.client:
        return job.forecast(models, request.client, sources[request.client], warn, None)[0]
    results = _forecast_fleet(job, sources)
    _warn_about(results, warn)
    if not (tables := [(client, each.columns) for client, each in results.items() if each.columns]):
        raise FedloadError("No client has a forecast.")
    return stacked("client", tables)


def _forecast_feeders(run: RunFolder, request: Request, warn: Warn) -> Columns:
    summary, experiment = run.complete_summary(), run.experiment()
    if experiment.model.issue == "every_step":
        raise FedloadError(
            "A feeder is forecast once a day, and this run at every step. Take the preset feeder."
        )
    if summary.server and experiment.feeders.enabled and not request.data:
        files = (str(file.relative_to(run.path)) for file in sorted(run.feeders.glob("*/load.json")))
        loads = [run.read(file, FeederLoad.model_validate_json) for file in files]
        return next_from_sums(loads, max((load.end for load in loads), default=0), experiment, warn)
    return next_from_readings(_folders(run, request), experiment, warn)


def _folders(run: RunFolder, request: Request) -> dict[str, Path]:
    folders, chosen = _data_set(run, request).folders, run.settings()["data"]["clients"]
    takes_all = request.client or request.data or chosen == "all"
    return folders if takes_all else {name: folder for name, folder in folders.items() if name in chosen}


def _data_set(run: RunFolder, request: Request) -> DataSet:
    if not request.data and run.complete_summary().server:
        raise FedloadError(
            "A pilot's readings stay on its devices. Forecast there, or give --data or --readings."
        )
    return DataSet.open(str(request.data or run.settings()["data"]["path"]))


def _sources(run: RunFolder, models: RunModels, request: Request) -> tuple[dict[str, Path | Readings], bool]:
    """Each client's folder or readings, and whether their unit was assumed."""
    client, found = request.client, dict[str, Path | Readings]()
    if request.readings:
        read, is_unit_assumed = read_file(request.readings, models.meter(client), request.options)
        found |= read
        # A file of one client may have any name, except that of another client.
        if client and len(found) == 1 and not found.keys() & models.clients:
            found = {client: found.popitem()[1]}
    else:
        found, is_unit_assumed = found | _folders(run, request), False
    if client and client not in found:
        raise FedloadError(
            f"{request.readings or 'The data set'} holds {name_some(list(found))}, and not {client}."
        )
    return {client: found[client]} if client else found, is_unit_assumed


@dataclass(frozen=True)
class _Job:
    run: RunFolder
    request: Request
    weather: Weather | None
    is_unit_assumed: bool

    def forecast(
        self, models: RunModels, client: str, source: Path | Readings, warn: Warn, at: int | None
    ) -> tuple[Columns, int]:
        readings = read_readings(source) if isinstance(source, Path) else source
        readings = self.weather.joined(client, readings) if self.weather else readings
        forecast = checked_forecast(models.of(client), readings, self.is_unit_assumed, self.request, warn, at)
        return forecast.columns(), forecast.issued

    def attempt(self, at: int | None, client: str, source: Path | Readings) -> _Result:
        notes: list[str] = []
        try:
            return _Result(*self.forecast(_models_of(self.run), client, source, notes.append, at), notes)
        except DamagedFileError:
            raise
        except FedloadError as error:
            return _Result(None, None, [str(error)])


@lru_cache(maxsize=1)
def _models_of(run: RunFolder) -> RunModels:
    return RunModels(run)


def _forecast_fleet(job: _Job, sources: dict[str, Path | Readings]) -> dict[str, _Result]:
    """A client whose readings are late is forecast for the same time as most of the others."""
    _models_of.cache_clear()
    with worker_pool(job.request.workers if len(sources) >= MIN_FOR_WORKERS else 0) as pool:

        def attempt(clients: list[str], at: int | None) -> dict[str, _Result]:
            found = pool.map(partial(job.attempt, at), clients, map(sources.get, clients), chunksize=20)
            return dict(zip(clients, found, strict=True))

        results = attempt(list(sources), None)
        if not (times := Counter(each.issued for each in results.values() if each.issued)):
            return results
        usual = max(times, key=lambda time: (times[time], time))
        return results | attempt(
            [name for name, each in results.items() if (each.issued or usual) < usual], usual
        )


def _warn_about(results: dict[str, _Result], warn: Warn) -> None:
    clients_by_note: dict[str, list[str]] = {}
    for client, result in sorted(results.items(), key=lambda item: item[1].columns is not None):
        for note in result.notes:
            clients_by_note.setdefault(note if result.columns else f"No forecast. {note}", []).append(client)
    for note, clients in list(clients_by_note.items())[:MAX_WARNINGS]:
        warn(f"{name_some(clients)}: {note}")
    if len(clients_by_note) > MAX_WARNINGS:
        warn(f"{len(clients_by_note) - MAX_WARNINGS:,} more warnings are left out. --client shows its own.")
    if lacking := [client for client, each in results.items() if not each.columns]:
        warn(f"{len(lacking):,} of {len(results):,} clients have no forecast: {name_some(lacking, 20)}.")
