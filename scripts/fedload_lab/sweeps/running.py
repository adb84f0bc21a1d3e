"""Running a sweep's runs in parallel, and keeping those that an earlier call finished."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fedload.errors import FedloadError
from fedload.experiment.choices import table_of
from fedload.files import exclusive, make_private
from fedload_lab.backends.base import Options
from fedload_lab.backends.registry import require_simulation
from fedload_lab.baselines.pretrained import (
    Fleet,
    describe_seconds,
    estimate_seconds,
    forecast_fleet,
    open_model,
)
from fedload_lab.execution.runner import run_study
from fedload_lab.execution.tracebacks import StoppedError, keeping_traceback
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.sweeps.folder import MARKER, Sweep
from fedload_lab.sweeps.grid import Cell
from fedload_lab.sweeps.on_ray import runs_on_ray
from fedload_lab.sweeps.used_code import imported_files, used_code


def run_sweep(cells: Sequence[Cell], backend: str, folder: Path, options: Options) -> list[RunFolder]:
    """Returns a run folder for each cell of the grid. All cells are checked before any is run."""
    for cell in cells:
        require_simulation(backend, cell.experiment)
    if is_new := not (folder / MARKER).exists():
        RunFolder(folder).require_unused()
    sweep = Sweep() if is_new else Sweep.read(folder)
    runs = [RunFolder(folder / "runs" / cell.folder_name) for cell in cells]
    options.say(f"Checking {len(cells)} runs, and building their models.")
    with keeping_traceback(RunFolder(folder)), worker_pool(options.workers) as pool:
        # Whether a run can open does not depend on its seed, so each setting is rehearsed only once.
        rehearsed = {cell.setting: cell for cell in cells}
        checks = [
            pool.submit(Study.check, cell.experiment, rehearse=rehearsed[cell.setting] is cell)
            for cell in cells
        ]
        studies = [check.result() for check in checks]
    for study in studies:
        study.dataset.require_apart(folder)
    RunFolder(folder).claim() if is_new else make_private(folder)
    sweep.write(folder)
    with exclusive(folder, f"Another sweep is writing to {folder}."):
        outdated = [run for run, study in zip(runs, studies, strict=True) if _is_outdated(run, study)]
        if outdated:
            options.say(
                f"Your code has changed for {len(outdated)} runs, which move to {folder / 'replaced'}."
            )
            sweep.model_copy(update={"runs": ()}).write(folder)
        for run in outdated:
            make_private(folder / "replaced")
            run.path.rename(folder / "replaced" / f"{run.path.name}_{run.summary().id}")
        due = [place for place, run in enumerate(runs) if not run.is_complete()]
        options.say(f"{len(cells) - len(due)} are done already, in {folder}. Running {len(due)}.")
        cache = folder / "pretrained"
        if backend != "ray":  # Ray's nodes share no files, so each run there makes its own forecasts.
            _forecast_with_pretrained((studies[place] for place in due), cache, options)
        for place in due:
            # This removes what an interrupted sweep left of the run.
            shutil.rmtree(runs[place].path, ignore_errors=True)
        with (
            runs_on_ray(options.workers) if backend == "ray" else _runs_here(backend, options, cache) as start
        ):
            started = {start(studies[place], runs[place]): cells[place] for place in due}
            for done, future in enumerate(as_completed(started), 1):
                name = f"{started[future].setting}, seed {started[future].experiment.seed}"
                try:
                    future.result()
                except (FedloadError, BrokenExecutor) as error:
                    cause = (
                        error.traceback.as_exception()
                        if isinstance(error, StoppedError) and error.traceback
                        else None
                    )
                    raise FedloadError(f"The run with {name} stopped: {error}") from cause
                options.say(f"{done}/{len(due)}  {name}")
        shutil.rmtree(cache, ignore_errors=True)
    return runs


def _forecast_with_pretrained(studies: Iterable[Study], cache: Path, options: Options) -> None:
    """Runs share these forecasts, so they are made once and with one copy of the model in memory."""
    fleets = dict.fromkeys(Fleet.of(study) for study in studies if "pretrained" in study.experiment.baselines)
    if fleets:
        seconds = sum(estimate_seconds(fleet, options.workers) for fleet in fleets)
        options.say(f"The pretrained baseline comes first, and will take {describe_seconds(seconds)}.")
    for fleet in fleets:
        with open_model(fleet.model, options.workers) as forecast:
            forecast_fleet(forecast, fleet, cache, options.say)


def _is_outdated(run: RunFolder, study: Study) -> bool:
    """Whether a complete run used other code of the user's. Any other difference is refused."""
    if not (run.path / "summary.json").exists():
        return False
    summary = RunFolder.open(run.path).summary()
    if summary.status != "complete":
        return False
    began = run.experiment_file.stat().st_mtime
    has_newer_import = any(file.stat().st_mtime > began for file in imported_files(study.user_files))
    if summary.inputs_sha256 == study.fingerprint():
        return has_newer_import
    copies, experiment = tuple(run.path / file.name for file in study.user_files), study.experiment
    if copies and all(copy.exists() for copy in copies):
        names = experiment.code_names.values()
        if has_changed := used_code(names, copies) != used_code(names, study.user_files):
            # The defaults of a user's rule are part of its code.
            table = table_of(experiment.aggregation.rule)
            experiment = experiment.with_setting(
                f"aggregation.{table}", run.settings()["aggregation"].get(table, {})
            )
        if replace(study, experiment=experiment, user_files=copies).fingerprint() == summary.inputs_sha256:
            return has_changed or has_newer_import
    raise FedloadError(f"{run.path} was run with other settings or data. Choose another --out.")


@contextmanager
def _runs_here(
    backend: str, options: Options, cache: Path
) -> Iterator[Callable[[Study, RunFolder], Future[None]]]:
    """Only `sim` runs go in parallel. Any other has a process for each client, which fills the cores."""
    with worker_pool(options.workers if backend == "sim" else 1) as pool:
        yield lambda study, run: pool.submit(_run_cell, study, backend, run, cache)


def _run_cell(study: Study, backend: str, run: RunFolder, cache: Path) -> None:
    options = Options(lambda _: None, workers=0 if backend == "sim" else None, pretrained_cache=cache)
    with keeping_traceback(run):
        run_study(study, backend, run, options, lambda _: None)
