"""The client as a function: from a task and its own readings to a result."""

import logging
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fedload.basics import PERIODS
from fedload.client.explanation import summarize
from fedload.client.identity import ERROR_FILE, Client, ClientData, kept_files
from fedload.client.model_work import ModelWork
from fedload.errors import DamagedFileError, FedloadError
from fedload.federation.correlation import moments_of
from fedload.files import write_atomically
from fedload.protocol.message import Message
from fedload.protocol.results import Description, Evaluated, Failure, Report, Result, Surveyed, Trained
from fedload.protocol.tasks import Blob, Describe, Survey, Task
from fedload.series.encoders.weather import WeatherEncoder
from fedload.series.windows import Windows
from fedload.user_code import UserCodeError

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    result: Result
    update: bytes | None = None
    seconds: float = 0

    def message(self, counts: tuple[int, int]) -> Message:
        report = Report(result=self.result, seconds=self.seconds, bytes=counts).encode()
        return Message.of(report, self.update)

    def refused(self, reason: str) -> "Outcome":
        return Outcome(Failure.saying(f"refused: {reason}"), seconds=self.seconds)

    def describe(self, task: Task) -> str:
        return f"{self._summary(task)}  {self.seconds:.1f} s"

    def _summary(self, task: Task) -> str:
        match self.result:
            case Trained(loss=loss):
                return f"round {task.round:>2}  trained  loss {loss:.4f}"
            case Evaluated(rmse=float(rmse)):
                return f"round {task.round:>2}  evaluated  RMSE {rmse:.4f}"
            case Failure(message=message):
                return f"run {task.run}  {task.kind} failed: {message}"
        return f"run {task.run}  {task.kind} done"


def perform(task: Task, client: Client, blobs: Mapping[Blob, bytes]) -> Outcome:
    """An OSError is no answer to the task, which can be done once the disk is mended. It is raised."""
    started = time.monotonic()
    return _attempt(task, client, blobs)._replace(seconds=round(time.monotonic() - started, 3))


def _attempt(task: Task, client: Client, blobs: Mapping[Blob, bytes]) -> Outcome:
    try:
        if isinstance(task, Describe):
            return Outcome(describe(client.home))
        if isinstance(task, Survey):
            windows = client.windows(task.layout)
            for reading in windows.implausible[:20]:
                log.info("implausible, so missing: %s", reading.describe(windows.readings.meter.unit))
            return Outcome(survey(windows, task.summary))
        work = ModelWork(task, client, blobs)
        if task.kind == "train":
            return Outcome(*work.train())
        return Outcome(work.evaluate() if task.kind == "evaluate" else work.finish())
    except UserCodeError as error:
        _record(error, task, client)
        return Outcome(Failure.saying(error.summary, is_lasting=True))
    except FedloadError as error:
        return Outcome(Failure.saying(str(error), is_lasting=not isinstance(error, DamagedFileError)))
    except OSError:
        raise
    except Exception as error:
        _record(error, task, client)
        return Outcome(Failure(message=f"{type(error).__name__}; see the client's log."))


def _record(error: Exception, task: Task, client: Client) -> None:
    """An exception's text could quote readings, so it goes to this client's log and storage alone."""
    log.error("%s failed on task %s", client.name, task.id, exc_info=error)
    text = str(error) if isinstance(error, UserCodeError) else f"{type(error).__name__}: {error}"
    write_atomically(kept_files(client.storage, task.run) / ERROR_FILE, text.encode(errors="replace"))


def describe(home: ClientData) -> Description:
    readings = home.readings
    # Empty rows at either end are no part of the span, or they would leave a period with nothing to score.
    read = np.flatnonzero(~np.isnan(readings.power))
    start, end = (
        readings.times(np.array([read[0], read[-1] + 1])).tolist()
        if read.size
        else (readings.start, readings.end)
    )
    return Description(
        data=home.data_hash,
        unit=readings.meter.unit,
        timezone=readings.meter.timezone,
        step=readings.step,
        start=start,
        end=end,
        columns=tuple(
            name for name, values in list(readings.columns.items())[1:] if not np.isnan(values).all()
        ),
        known_ahead=readings.meter.known_ahead,
    )


def survey(windows: Windows, with_summary: bool = False) -> Surveyed:
    train, validation, test = map(windows.samples, PERIODS)
    moments = None
    if isinstance(windows.encoder, WeatherEncoder) and train:
        origins = windows.origins("train")
        origins = origins[~np.isnan(windows.actuals(origins)[:, 0])]
        moments = moments_of(windows.encoder.table(origins, windows.actuals(origins)))
    summary = summarize(windows) if with_summary else None
    return Surveyed(
        train=train,
        validation=validation,
        test=test,
        implausible=len(windows.implausible) or None,
        moments=moments,
        summary=summary,
    )
