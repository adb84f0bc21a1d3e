"""fedload from Python: run an experiment, and get its tables as DataFrames."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedload.errors import FedloadError
from fedload.experiment import DEFAULT_PRESET
from fedload.experiment.loading import load_experiment, written_keys
from fedload.experiment.unused import unused_settings
from fedload_lab.analysis.caveats import caveats
from fedload_lab.backends.base import Options
from fedload_lab.backends.registry import check_for, choose_backend
from fedload_lab.execution.runner import run_study
from fedload_lab.execution.unprotected import repeat_unprotected
from fedload_lab.forecasting.device import forecast_on_device, is_state_folder
from fedload_lab.forecasting.fleet import forecast_from_run
from fedload_lab.forecasting.request import Request
from fedload_lab.importing.on_demand import with_data_set
from fedload_lab.importing.options import ImportOptions
from fedload_lab.runs.folder import RunFolder, new_run_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """A complete run. docs/runs.md describes each table."""

    folder: RunFolder

    @property
    def summary(self) -> dict[str, Any]:
        return self.folder.complete_summary().model_dump(mode="json", exclude_none=True)

    @property
    def metrics(self) -> pd.DataFrame:
        return self.folder.table("metrics")

    @property
    def validation(self) -> pd.DataFrame:
        return self.folder.table("validation")

    @property
    def rounds(self) -> pd.DataFrame:
        return pd.DataFrame(round.model_dump(exclude={"by_client"}) for round in self.folder.rounds())

    @property
    def forecasts(self) -> pd.DataFrame:
        tables = (self.folder.forecasts(client) for client in self.summary["roles"])
        return pd.concat([table for table in tables if not table.empty], ignore_index=True)

    def table(self, name: str) -> pd.DataFrame:
        """Another table of the run, by name: `leads`, `feeder` or `traffic`."""
        return self.folder.table(name)


def run(
    experiment: str | Path = DEFAULT_PRESET,
    *,
    data: str | Path | None = None,
    scenario: int | None = None,
    settings: Mapping[str, Any] | None = None,
    backend: str = "sim",
    workers: int | None = None,
    out: str | Path | None = None,
    report: bool = True,
) -> Results:
    """Runs an experiment as `fedload run` does, but shows only warnings.

    `settings` has dotted keys. Bad input raises FedloadError.
    """
    if workers is not None and workers < 1:
        raise FedloadError("workers must be at least 1.")
    overrides = {key: _plain(value) for key, value in (settings or {}).items()} | (
        {"data.path": str(data)} if data else {}
    )
    loaded = load_experiment(str(experiment), scenario, overrides)
    folder = RunFolder(Path(out)) if out else new_run_folder(str(experiment))
    folder.require_unused()
    loaded, _ = with_data_set(loaded, lambda *_: None)
    backend, _ = choose_backend(backend)
    ignored = tuple(unused_settings(written_keys(str(experiment), overrides), [loaded]))
    run_study(
        check_for(backend, loaded),
        backend,
        folder,
        Options(lambda _: None, workers, ignored=ignored),
        lambda _: None,
    )
    for caveat in caveats(folder):
        log.warning("%s", caveat)
    if report:
        repeat_unprotected(folder, Options(lambda _: None, workers))
        # The report is imported late, since that takes half a second.
        from fedload_lab.report.writing import write_report

        write_report([folder], folder.path / "report.html", None)
    return Results(folder)


def load(run: str | Path) -> Results:
    folder = RunFolder.open(Path(run))
    folder.require_complete()
    return Results(folder)


def forecast(
    run: "str | Path | Results",
    *,
    client: str | None = None,
    readings: str | Path | None = None,
    data: str | Path | None = None,
    weather: str | Path | None = None,
    feeders: bool = False,
    unit: str | None = None,
    timezone: str | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The next forecast, as `fedload forecast` prints it. Its `time` is in UTC."""
    path = run.folder.path if isinstance(run, Results) else Path(run)
    options = ImportOptions(unit=unit, timezone=timezone, weather=_path(weather))
    request = Request(client, _path(readings), _path(data), options, workers, feeders)
    warn = partial(log.warning, "%s")
    if is_state_folder(path):
        table = pd.DataFrame(forecast_on_device(path, request, warn))
    else:
        table = pd.DataFrame(forecast_from_run(RunFolder.open(path), request, warn))
    return table.assign(time=pd.to_datetime(table["time"], utc=True))


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value
