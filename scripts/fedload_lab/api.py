"""fedload from Python: run an experiment or a sweep, and get its tables as DataFrames."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.experiment import DEFAULT_PRESET
from fedload.experiment.loading import load_experiment, written_keys
from fedload.experiment.unused import unused_settings
from fedload.federation.rules.base import Rule
from fedload.protocol.operator import Progress
from fedload.protocol.round_log import RoundLog
from fedload_lab.analysis.caveats import caveats
from fedload_lab.backends.base import Options
from fedload_lab.backends.registry import check_for, choose_backend
from fedload_lab.execution.build_notice import BuildNotice
from fedload_lab.execution.runner import run_study
from fedload_lab.execution.tracebacks import keeping_traceback
from fedload_lab.execution.unprotected import repeat_unprotected
from fedload_lab.forecasting.device import forecast_on_device, is_state_folder
from fedload_lab.forecasting.fleet import forecast_from_run
from fedload_lab.forecasting.request import Request
from fedload_lab.importing.on_demand import with_data_set
from fedload_lab.importing.options import ImportOptions
from fedload_lab.notebook.arguments import Arguments
from fedload_lab.notebook.frames import Frame
from fedload_lab.notebook.results import Results, SweepResults
from fedload_lab.runs.folder import RunFolder, new_run_folder
from fedload_lab.sweeps.folder import MARKER, Focus
from fedload_lab.sweeps.sweeping import SweepRequest, run_and_compare

__all__ = ["Results", "SweepResults", "forecast", "load", "run", "sweep"]

log = logging.getLogger(__name__)
_warn = partial(log.warning, "%s")
_METRICS = "rmse", "mae", "mape", "wmape", "nrmse"


def run(
    experiment: str | Path = DEFAULT_PRESET,
    *,
    data: str | Path | Frame | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    wide: bool = False,
    scenario: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Callable[..., Any] | None = None,
    rule: str | Rule | None = None,
    trainer: str | Callable[..., Any] | None = None,
    on_round: Callable[[RoundLog], object] | None = None,
    backend: str = "sim",
    workers: int | None = None,
    out: str | Path | None = None,
    report: bool = True,
) -> Results:
    """Runs an experiment as `fedload run` does, but shows only warnings.

    `settings` has dotted keys. `on_round` is called with each round's log. Bad input raises FedloadError.
    """
    _require_positive(workers=workers)
    backend, _ = choose_backend(backend)
    folder = RunFolder(Path(out)) if out else new_run_folder(str(experiment))
    folder.require_unused()

    def watch(progress: Progress) -> None:
        building.watch(progress)
        for round in progress.rounds:
            if on_round:
                on_round(round)

    with (
        TemporaryDirectory(prefix="fedload-") as scratch,
        keeping_traceback(folder),
        BuildNotice(_warn) as building,
    ):
        arguments = Arguments(Path(scratch), backend)
        overrides = arguments.settings(settings, _code(model, rule, trainer)) | arguments.data(
            data, unit, timezone, wide
        )
        loaded, _ = with_data_set(load_experiment(str(experiment), scenario, overrides), lambda *_: None)
        ignored = tuple(unused_settings(written_keys(str(experiment), overrides), [loaded]))
        run_study(
            check_for(backend, loaded),
            backend,
            folder,
            Options(lambda _: None, workers, ignored=ignored, preset=Path(experiment).name),
            watch,
        )
    for caveat in caveats(folder):
        _warn(caveat)
    if report:
        repeat_unprotected(folder, Options(lambda _: None, workers))
        _write_report([folder], folder.path, None)
    return Results(folder)


def sweep(
    experiment: str | Path = DEFAULT_PRESET,
    *,
    vary: Mapping[str, Any] | None = None,
    seeds: int = 3,
    against: str | None = None,
    metric: str = "rmse",
    role: Role | None = None,
    data: str | Path | Frame | None = None,
    unit: str | None = None,
    timezone: str | None = None,
    wide: bool = False,
    scenario: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Callable[..., Any] | None = None,
    rule: str | Rule | None = None,
    trainer: str | Callable[..., Any] | None = None,
    backend: str = "sim",
    workers: int | None = None,
    out: str | Path | None = None,
    report: bool = True,
) -> SweepResults:
    """Runs a sweep as `fedload sweep` does. `vary` gives each key a list of values, or a dict by name."""
    _require_positive(workers=workers, seeds=seeds)
    if metric not in _METRICS or role not in (None, "train", "test"):
        raise FedloadError(f'metric must be one of {", ".join(_METRICS)}, and role "train", "test" or None.')
    backend, _ = choose_backend(backend)
    with TemporaryDirectory(prefix="fedload-") as scratch:
        arguments = Arguments(Path(scratch), backend)
        overrides = arguments.settings(settings, _code(model, rule, trainer)) | arguments.data(
            data, unit, timezone, wide
        )
        varied = [(key, arguments.varied(key, values)) for key, values in (vary or {}).items()]
        focus = Focus(against=against, metric=metric, role=role)
        request = SweepRequest(
            str(experiment), scenario, overrides, varied, seeds, focus, backend, _path(out)
        )
        done = run_and_compare(
            request,
            Options(partial(log.info, "%s"), workers),
            lambda each: with_data_set(each, lambda *_: None)[0],
            _warn,
        )
    if report:
        _write_report(done.runs, done.folder, done.focus)
    return SweepResults.open(done.folder)


def load(run: str | Path) -> Results | SweepResults:
    """Opens the folder of a complete run or sweep."""
    if Path(run, MARKER).exists():
        return SweepResults.open(Path(run))
    folder = RunFolder.open(Path(run))
    folder.require_complete()
    return Results(folder)


def forecast(
    run: str | Path | Results,
    *,
    client: str | None = None,
    readings: str | Path | Frame | None = None,
    data: str | Path | None = None,
    weather: str | Path | None = None,
    feeders: bool = False,
    unit: str | None = None,
    timezone: str | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The next forecast, as `fedload forecast` prints it. Its `time` is in UTC."""
    path = run.folder.path if isinstance(run, Results) else Path(run)
    with TemporaryDirectory(prefix="fedload-") as scratch:
        if isinstance(readings, Frame):
            readings, _ = Arguments(Path(scratch)).file(readings)
        options = ImportOptions(unit=unit, timezone=timezone, weather=_path(weather))
        request = Request(client, _path(readings), _path(data), options, workers, feeders)
        if is_state_folder(path):
            table = pd.DataFrame(forecast_on_device(path, request, _warn))
        else:
            table = pd.DataFrame(forecast_from_run(RunFolder.open(path), request, _warn))
    return table.assign(time=pd.to_datetime(table["time"], utc=True))


def _code(model: object, rule: object, trainer: object) -> dict[str, object]:
    return {"model.name": model, "aggregation.rule": rule, "training.trainer": trainer}


def _write_report(runs: list[RunFolder], folder: Path, focus: Focus | None) -> None:
    from fedload_lab.report.writing import write_report  # This import takes half a second.

    write_report(runs, folder / "report.html", focus)


def _require_positive(**numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < 1:
            raise FedloadError(f"{name} must be at least 1.")


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None
