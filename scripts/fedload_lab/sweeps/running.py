"""Running a sweep's runs in parallel, and keeping those that an earlier call finished."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import contextmanager
from pathlib import Path

from fedload.errors import FedloadError
from fedload.files import exclusive, make_private
from fedload_lab.backends.base import Options
from fedload_lab.baselines.pretrained import (
    Fleet,
    describe_seconds,
    estimate_seconds,
    forecast_fleet,
    open_model,
)
from fedload_lab.execution.runner import run_study
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.sweeps.folder import MARKER, Sweep
from fedload_lab.sweeps.grid import Cell
from fedload_lab.sweeps.on_ray import runs_on_ray


def run_sweep(cells: Sequence[Cell], backend: str, folder: Path, options: Options) -> list[RunFolder]:
    """Returns a run folder for each cell of the grid. All cells are checked before any is run."""
    if is_new := not (folder / MARKER).exists():
        RunFolder(folder).require_unused()
    sweep = Sweep() if is_new else Sweep.read(folder)
    runs = [RunFolder(folder / "runs" / cell.folder_name) for cell in cells]
    options.say(f"Checking {len(cells)} runs, and building their models.")
    with worker_pool(options.workers) as pool:
        # Whether a run can open does not depend on its seed, so each setting is rehearsed only once.
        rehearsed = {cell.setting: cell for cell in cells}
        checks = [
            pool.submit(Study.check, cell.experiment, rehearse=rehearsed[cell.setting] is cell)
            for cell in cells
        ]
        studies = [check.result() for check in checks]
    for study in studies:
        study.dataset.require_apart(folder)
    make_private(folder)
    sweep.write(folder)
    with exclusive(folder, f"Another sweep is writing to {folder}."):
        due = [place for place, run in enumerate(runs) if not _is_done(run, studies[place])]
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
                    raise FedloadError(f"The run with {name} stopped: {error}") from None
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


def _is_done(run: RunFolder, study: Study) -> bool:
    if not (run.path / "summary.json").exists():
        return False
    if (summary := RunFolder.open(run.path).summary()).status != "complete":
        return False
    if summary.inputs_sha256 != study.fingerprint():
        raise FedloadError(
            f"{run.path} was run with other settings, data or model code. Choose another --out."
        )
    return True


@contextmanager
def _runs_here(
    backend: str, options: Options, cache: Path
) -> Iterator[Callable[[Study, RunFolder], Future[None]]]:
    """Only `sim` runs go in parallel. Any other has a process for each client, which fills the cores."""
    with worker_pool(options.workers if backend == "sim" else 1) as pool:
        yield lambda study, run: pool.submit(_run_cell, study, backend, run, cache)


def _run_cell(study: Study, backend: str, run: RunFolder, cache: Path) -> None:
    run_study(
        study,
        backend,
        run,
        Options(lambda _: None, workers=0 if backend == "sim" else None, pretrained_cache=cache),
        lambda _: None,
    )
