"""A standing schedule, as the operator submits it and reads it back."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from fedload.basics import Document
from fedload.experiment.fields import Duration
from fedload.experiment.schema import Experiment
from fedload.feeders.forecast import FeederForecast
from fedload.series.issue_times import IssueTimes


class ScheduleRequest(Document):
    id: Annotated[str, Field(pattern="^[0-9a-f]{8}$")] | None = None  # With it, sending twice is safe.
    experiment: Experiment
    retrain: Duration
    # With a start, the schedule replays history from that day on, as fast as it can.
    start: Annotated[date, Field(gt=date(1900, 1, 1), lt=date(2200, 1, 1))] | None = None
    final_day: date | None = None


class Traffic(Document):
    up: int = 0
    down: int = 0


class TrainingLog(Document):
    day: date  # It used the readings before this day's issue time.
    run: str
    outcome: Literal["in use", "no better", "failed"]
    clients: int = 0
    rmse_change: float | None = None  # against the model before, on the validation period
    error: str | None = None
    bytes: Traffic = Traffic()


class FeederResults(Document):
    forecasts: tuple[FeederForecast, ...] = ()
    problems: dict[str, str] = {}  # why a feeder has no forecast, or one from old sums


class DayLog(Document):
    day: date  # the day of issue
    model: str | None = None  # the run whose model was in use
    asked: int = 0
    forecasts: int = 0  # how many devices made one
    is_late: bool = False  # whether it was made up for after the next issue time
    error: str | None = None
    bytes: Traffic = Traffic()
    feeders: FeederResults = FeederResults()


class Schedule(ScheduleRequest):
    id: str
    timezone: str
    status: Literal["active", "ended"] = "active"
    next_day: date  # the next day on which a forecast is issued
    next_training: date
    in_use: str | None = None  # These five fields hold the ids of runs.
    previous: str | None = None
    retired: tuple[str, ...] = ()
    training: str | None = None
    job: str | None = None
    training_day: date | None = None
    trainings: tuple[TrainingLog, ...] = ()

    @property
    def is_replay(self) -> bool:
        return self.start is not None

    @property
    def times(self) -> IssueTimes:
        return IssueTimes(self.timezone, self.experiment.model.issue_seconds)


class ScheduleList(Document):
    schedules: tuple[Schedule, ...]


class DayList(Document):
    days: tuple[DayLog, ...]


class RecentErrors(Document):
    days: int
    rmse: dict[str, float]  # by method
    coverage: float  # the percentage of the load that lay within the band


class FeederStatus(Document):
    feeder: str
    forecast: FeederForecast | None = None  # the latest one
    problem: str | None = None
    recent_errors: RecentErrors | None = None


class FeederList(Document):
    feeders: tuple[FeederStatus, ...]
