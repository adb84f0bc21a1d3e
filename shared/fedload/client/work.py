"""The client as a function: from a task and its own readings to a result."""

import io
import logging
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedload.basics import PERIODS, Period, Tensor
from fedload.client.learner import Learner
from fedload.client.personalization import personalize
from fedload.client.runtime import open_plan
from fedload.errors import FedloadError
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.gain import compressed_size
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.files import write_atomically
from fedload.hashing import random_stream
from fedload.series.layout import Layout
from fedload.series.readings import READINGS_FILE, Readings, data_hash, read_readings
from fedload.series.windows import Windows
from fedload.wire.buffers import decode_weights, encode_weights
from fedload.wire.reports import Description, Evaluated, Failure, Finished, Result, SampleCounts, Trained
from fedload.wire.tasks import Blob, Describe, ModelTask, Survey, Task

log = logging.getLogger(__name__)


class Home(NamedTuple):
    """A client's folder of readings, as it was when read."""

    readings: Readings
    data_hash: str
    csv_bytes: int

    @classmethod
    def read(cls, folder: Path) -> "Home":
        return cls(read_readings(folder), data_hash(folder), (folder / READINGS_FILE).stat().st_size)


@dataclass(frozen=True)
class Client:
    name: str
    home: Home
    storage: Path


class Outcome(NamedTuple):
    result: Result
    update: bytes | None = None

    def describe(self, task: Task) -> str:
        match self.result:
            case Trained(loss=loss):
                return f"round {task.round:>2}  trained  loss {loss:.4f}"
            case Evaluated(metrics={"rmse": rmse}):
                return f"round {task.round:>2}  evaluated  RMSE {rmse:.4f}"
            case Failure(message=message):
                return f"run {task.run}  {task.kind} failed: {message}"
        return f"run {task.run}  {task.kind} done"


def perform(task: Task, client: Client, blobs: Mapping[Blob, bytes]) -> Outcome:
    try:
        match task:
            case Describe():
                return Outcome(describe(client.home))
            case Survey():
                return Outcome(survey(client.home, task.layout))
            case ModelTask():
                return _ModelWork(task, client, blobs).perform()
    except FedloadError as error:
        return Outcome(Failure(message=str(error)[:1000]))
    except Exception as error:
        # The details could quote readings, so they stay in this client's log.
        log.exception("%s failed on task %s", client.name, task.id)
        return Outcome(Failure(message=f"{type(error).__name__}; see the client's log."))


def describe(home: Home) -> Description:
    readings = home.readings
    return Description(
        data=home.data_hash,
        unit=readings.meter.unit,
        timezone=readings.meter.timezone,
        step=readings.step,
        start=readings.start,
        end=readings.end,
        columns=tuple(readings.columns)[1:],
    )


def survey(home: Home, layout: Layout) -> SampleCounts:
    windows = Windows(home.readings, layout)
    train, validation, test = (len(windows.origins(period)) for period in PERIODS)
    return SampleCounts(train=train, validation=validation, test=test)


def kept_files(storage: Path, run: str) -> Path:
    """Where a client keeps its forecasts and personal model, which never go over the wire."""
    return storage / "runs" / run


class _ModelWork:
    def __init__(self, task: ModelTask, client: Client, blobs: Mapping[Blob, bytes]) -> None:
        self.task = task
        self.client = client
        self.recipe, runtime = open_plan(blobs["plan"])
        self.weights = decode_weights(blobs["model"], self.recipe.size)
        self.learner = Learner(runtime, Windows(client.home.readings, self.recipe.layout))
        self.random = random_stream(self.recipe.seed, task.kind, task.round, client.name)

    def perform(self) -> Outcome:
        return {"train": self.train, "evaluate": self.evaluate, "finish": self.finish}[self.task.kind]()

    def train(self) -> Outcome:
        recipe = self.recipe
        epochs = self.learner.train(self.weights, recipe.epochs, recipe.learning_rate, self.random)
        [last] = deque(epochs, maxlen=1)
        return Outcome(Trained(loss=round(last.loss, 6)), encode_weights(last.weights))

    def evaluate(self) -> Outcome:
        scores = self._forecasts({"global": self.weights}, "validation").metrics()
        return Outcome(Evaluated(metrics=scores.get("global", {})))

    def finish(self) -> Outcome:
        personal = personalize(self.learner, self.weights, self.recipe, self.random)
        models = {"global": self.weights} | personal
        validation, test = self._forecasts(models, "validation"), self._forecasts(models, "test")
        folder = kept_files(self.client.storage, self.task.run)
        write_atomically(folder / "forecasts.csv", test.as_csv(self.client.name))
        if personal:
            write_atomically(folder / "personal.npy", as_npy(personal["personal"]))
        home = self.client.home
        return Outcome(
            Finished(
                scores={"validation": validation.metrics(), "test": test.metrics()},
                csv_bytes=home.csv_bytes,
                compressed_bytes=compressed_size(home.readings, self.recipe.layout.columns),
            )
        )

    def _forecasts(self, models: Mapping[str, Tensor], period: Period) -> Forecasts:
        windows = self.learner.windows
        origins = windows.origins(period)
        learned = {name: self.learner.forecast(weights, origins) for name, weights in models.items()}
        naive = {name: NAIVE_FORECASTS[name](windows, origins) for name in self.recipe.baselines}
        return Forecasts(windows, origins, learned | naive)


def as_npy(weights: Tensor) -> bytes:
    file = io.BytesIO()
    np.save(file, weights)
    return file.getvalue()
