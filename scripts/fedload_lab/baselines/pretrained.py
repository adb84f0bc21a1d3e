"""The `pretrained` baseline: a model that was trained elsewhere, and that each meter could run by itself."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import loky
import numpy as np

from fedload.basics import DAY, Floats, Indices
from fedload.client.correction import MEMORY_DAYS
from fedload.errors import FedloadError
from fedload.files import as_npy, write_atomically
from fedload.hashing import sha256
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.windows import Windows
from fedload_lab.baselines.chronos_model import Context, chronos_forecasts
from fedload_lab.baselines.context import BaselineClient
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.study import Study

Forecaster: TypeAlias = Callable[[list[Context], int], Floats]

BATCH_SIZE = 16
PROGRESS_SECONDS = 20


class Fleet(NamedTuple):
    """All that decides the pretrained forecasts of a run. The seed does not."""

    model: str
    layout: Layout
    members: tuple[BaselineClient, ...]

    @classmethod
    def of(cls, study: Study) -> Self:
        run = study.rehearse()
        members = (
            BaselineClient(name, row.role, study.dataset.source(name))
            for name, row in run.clients.items()
            if row.survey
        )
        return cls(study.experiment.pretrained.model, run.setup.layout, tuple(members))


@contextmanager
def open_model(model: str, workers: int | None, log_file: Path | None = None) -> Iterator[Forecaster]:
    """One process holds the model and uses all the cores, since each copy would take a gigabyte."""
    if not find_spec("chronos"):
        raise FedloadError(
            'The baseline pretrained needs Chronos. In the clone, run: pip install ".[pretrained]"\n'
            "If make built your .venv, run: make pretrained"
        )
    if model.startswith((".", "/", "~")) and not Path(model).is_dir():
        raise FedloadError(f"pretrained.model: there is no folder {model}.")
    threads = loky.cpu_count() if workers is None else max(workers, 1)
    try:
        with worker_pool(0 if workers == 0 else 1, *filter(None, [log_file])) as pool:
            yield lambda *batch: pool.submit(chronos_forecasts, model, threads, *batch).result()
    except BrokenExecutor:
        raise FedloadError(
            "The process of the pretrained model died. It may have run out of memory."
        ) from None


def estimate_seconds(run: Fleet, workers: int | None) -> float:
    """Loads the model, and times it on one batch of made-up readings."""
    layout, (start, _, test, end) = run.layout, run.layout.boundaries
    forecasts = len(run.members) * (end - test) / (DAY if layout.is_daily else layout.step)
    length = min(_context_steps(layout), (test - start) // layout.step)
    series = np.arange(length + layout.horizon) % 24.0
    past, ahead = (
        dict.fromkeys(layout.columns, series[:length]),
        dict.fromkeys(layout.known_ahead, series[length:]),
    )
    batch = [Context(series[:length], past, ahead)] * BATCH_SIZE
    with open_model(run.model, workers) as forecast:
        forecast(batch[:1], layout.horizon)
        started = time.monotonic()
        forecast(batch, layout.horizon)
        return (time.monotonic() - started) / BATCH_SIZE * forecasts


def describe_seconds(seconds: float) -> str:
    for unit, size in ("hours", 3600), ("minutes", 60):
        if seconds >= 1.5 * size:
            return f"about {seconds / size:,.0f} {unit}"
    return f"about {max(seconds, 2):.0f} seconds"


def forecast_fleet(
    forecast: Forecaster, run: Fleet, cache: Path, say: Callable[[str], None]
) -> dict[str, Path]:
    """Writes each client's test forecasts to a file, unless an interrupted command or another seed has."""
    layouts = {member.name: run.layout.for_role(member.role) for member in run.members}
    files = {}
    for name, _, source in run.members:
        key = sha256(f"{run.model} {source.hash}{source.generated} ".encode() + layouts[name].encode())
        files[name] = cache / f"{key}.npy"
    due = [member for member in run.members if not files[member.name].exists()]
    started = said = time.monotonic()

    def show(place: int, share: float) -> None:
        nonlocal said
        if (now := time.monotonic()) > said + PROGRESS_SECONDS:
            done, said = (place + share) / len(due), now
            left = describe_seconds((now - started) * (1 / done - 1))
            say(f"pretrained: {done:.0%} done, and {left} to go.")

    for place, member in enumerate(due):
        windows = Windows(member.source.load().readings, layouts[member.name])
        forecasts = forecast_client(forecast, windows, windows.origins("test"), partial(show, place))
        write_atomically(files[member.name], as_npy(forecasts.astype(np.float32)))
    return files


def forecast_client(
    forecast: Forecaster, windows: Windows, origins: Indices, show: Callable[[float], None] = lambda _: None
) -> Floats:
    """The model sees the readings and the other columns after the same cleaning as every other method."""
    readings, layout = windows.readings, windows.layout
    forecasts = np.empty((len(origins), layout.horizon, 3))
    columns = {name: readings.columns[name] for name in layout.columns if name in readings.columns}
    first_reading = int(np.argmax(~np.isnan(readings.power)))
    for start in range(0, len(origins), BATCH_SIZE):
        batch = origins[start : start + BATCH_SIZE]
        leads = windows.targets(batch) - batch[:, None]
        steps, contexts = int(leads.max()) + 1, []
        for origin in batch.tolist():
            seen = np.arange(min(max(origin - _context_steps(layout), first_reading), origin - 1), origin)
            coming = np.arange(origin, origin + steps)
            past = {name: take(values, seen) for name, values in columns.items()}
            ahead = {name: take(columns[name], coming) for name in columns if name in layout.known_ahead}
            contexts.append(Context(take(readings.power, seen), past, ahead))
        values = np.take_along_axis(forecast(contexts, steps), leads[..., None], axis=1)
        # As for the other methods, a forecast is below zero only if a reading of the look-back was.
        floors = np.array([-np.inf if (context.readings < 0).any() else 0 for context in contexts])
        forecasts[start : start + BATCH_SIZE] = np.maximum(values, floors[:, None, None])
        show((start + len(batch)) / len(origins))
    if not np.isfinite(forecasts).all():
        raise FedloadError("The pretrained model gave a forecast that is not finite.")
    return forecasts


def _context_steps(layout: Layout) -> int:
    """A model with a short look-back still learns from older readings, so its rival gets some weeks too."""
    return max(layout.lookback, MEMORY_DAYS * DAY // layout.step)
