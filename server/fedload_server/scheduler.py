"""Operates a schedule: it starts each day's job and each retraining, and takes in their results.

It keeps no state of its own and reads no clock. The server calls `advance` with the real time. A replay,
such as a backtest, moves on to the next day whenever nothing is left to do.
"""

import logging
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple, TypeAlias

from fedload.basics import DAY, Role
from fedload.errors import FedloadError, StorageError
from fedload.experiment.schema import Experiment
from fedload.federation.clients import ClientRow, ClientTable
from fedload.federation.faults import is_away
from fedload.federation.state import ForecastJob, Issue, Run
from fedload.protocol.operator import Origin
from fedload.protocol.plan import Plan
from fedload.protocol.schedule import DayLog, Schedule, ScheduleRequest, TrainingLog
from fedload.series.issue_times import ONE_DAY, IssueTimes
from fedload.series.times import DURATION_PATTERN, format_stamp, parse_duration
from fedload_server.admission import Admission
from fedload_server.database import Database
from fedload_server.refusals import ConflictError
from fedload_server.schedule_store import ScheduleStore
from fedload_server.store import Store

log = logging.getLogger(__name__)

RECENT = "14d"  # A new model is checked on this much of the latest readings, unless data.split gives another.
MAX_CATCH_UP = timedelta(days=7)  # After a longer stop, the days before these are skipped.
MAX_RETIRED = 8
RETRY_SECONDS = 60
MAX_REPLAY_SILENCE = DAY  # A replay ends when no client has a reading this recent.

Roles: TypeAlias = Callable[[int], Mapping[str, Role]]  # gives the enrolled clients at a time


class Retention(NamedTuple):
    """How many logs a schedule keeps."""

    days: int
    trainings: int


KEPT_LOGS = Retention(days=90, trainings=50)


class Scheduler:
    def __init__(
        self, database: Database, roles: Roles, admission: Admission, keep: Retention = KEPT_LOGS
    ) -> None:
        self._database, self._store, self.schedules = database, Store(database), ScheduleStore(database)
        self._roles, self._admission, self._keep = roles, admission, keep
        self._retried: dict[str, float] = {}

    def create(self, request: ScheduleRequest, timezone: str, now: float) -> Schedule:
        if active := self.schedules.active():
            raise ConflictError(
                f"The schedule {active.id} is active, and a server has one at a time. End it first."
            )
        experiment = self._admission.completed(for_daily_use(request.experiment))
        require_whole_days(request.retrain)
        times = IssueTimes(timezone, experiment.model.issue_seconds)
        first = request.start or times.latest_day(now)
        if times.time(first) > now:
            raise FedloadError(f"A replay starts in the past, and the forecast of {first} is not yet due.")
        id = request.id or secrets.token_hex(4)
        fields = dict(request) | {"id": id, "experiment": experiment}
        schedule = Schedule(**fields, timezone=timezone, next_day=first, next_training=first)
        self._admission.new_run(id, *self._training_of(schedule, first), {})  # This refuses bad settings now.
        with self._database.transaction(durable=True):
            for ended in (each for each in self.schedules.all() if each.in_use):
                schedule = self._retiring(self._retiring(schedule, ended.previous), ended.in_use)
                self.schedules.save(ended.model_copy(update={"in_use": None, "previous": None}))
            self.schedules.save(schedule)
        return schedule

    def end(self, id: str) -> Schedule:
        with self._database.transaction(durable=True):
            schedule = self._without_training(self.schedules.get(id))
            if schedule.job:
                self._store.delete(schedule.job)
            self.schedules.save(schedule := schedule.model_copy(update={"status": "ended", "job": None}))
        return schedule

    def restore(self, id: str) -> Schedule:
        """Swaps the model in use with the one before. A training that started from the former is dropped."""
        with self._database.transaction(durable=True):
            if (schedule := self.schedules.get(id)).status != "active":
                raise ConflictError("That schedule has ended.")
            if not schedule.previous:
                raise ConflictError("That schedule has no earlier model.")
            swapped = {"in_use": schedule.previous, "previous": schedule.in_use}
            self.schedules.save(schedule := self._without_training(schedule).model_copy(update=swapped))
        return schedule

    def advance(self, now: float) -> bool:
        """Does what is due, all in one transaction. Returns whether anything changed."""
        if not (before := self.schedules.active()):
            return False
        is_retried = sum(self._retry(before, run, now) for run in (before.job, before.training) if run) > 0
        has_ended = any(self._is_over(before, run, now) for run in (before.job, before.training) if run)
        if not (has_ended or self._is_due(self._after_clock_jump(before, now), now)):
            return is_retried
        with self._database.transaction(durable=True):
            schedule = before
            if schedule.job and self._is_over(schedule, schedule.job, now):
                schedule = self._finish_job(schedule, schedule.job, now)
            if schedule.training and self._is_over(schedule, schedule.training, now):
                schedule = self._finish_training(schedule, schedule.training)
            schedule = self._after_clock_jump(schedule, now)
            if self._is_due(schedule, now):
                schedule = self._start(schedule, now)
            self.schedules.save(schedule)
        return True

    def _is_due(self, schedule: Schedule, now: float) -> bool:
        if schedule.job or schedule.status != "active":
            return False
        if schedule.is_replay:
            return not schedule.training
        return schedule.times.time(schedule.next_day) <= now and bool(
            schedule.in_use or not schedule.training
        )

    def _after_clock_jump(self, schedule: Schedule, now: float) -> Schedule:
        """A long stop skips its older days. A clock that was wrongly ahead must not stall the schedule."""
        if schedule.is_replay:
            return schedule
        today, day = schedule.times.latest_day(now), schedule.next_day
        if schedule.job or today - MAX_CATCH_UP <= day <= today + 2 * ONE_DAY:
            return schedule
        day = max(min(day, today), today - MAX_CATCH_UP)
        return schedule.model_copy(
            update={"next_day": day, "next_training": min(schedule.next_training, day)}
        )

    def _start(self, schedule: Schedule, now: float) -> Schedule:
        day = schedule.next_day
        if (schedule.final_day and day > schedule.final_day) or schedule.times.time(day) > now:
            return self._without_training(schedule).model_copy(update={"status": "ended"})
        if not schedule.in_use:
            return self._start_training(schedule, day)
        schedule = schedule.model_copy(update={"next_day": day + ONE_DAY})
        if not self.schedules.has_day(schedule.id, day):
            schedule = self._start_job(schedule, day)
        # Missed retrainings are made up for only once, after the last missed forecast.
        has_caught_up = schedule.is_replay or schedule.times.time(schedule.next_day) > now
        is_last = day == schedule.final_day
        if has_caught_up and day >= schedule.next_training and not (schedule.training or is_last):
            return self._start_training(schedule, day)
        return schedule

    def _start_job(self, schedule: Schedule, day: date) -> Schedule:
        assert schedule.in_use
        now, experiment = schedule.times.time(day), schedule.experiment
        trained = self._trained(schedule.in_use)
        issue = Issue(
            day=day,
            times=schedule.times,
            model_run=trained.id,
            plan=trained.setup.plan,
            model=trained.training.model,
            retired=schedule.retired,
            is_replay=schedule.is_replay,
        )
        rows = {
            name: ClientRow(
                role, left_out="is away" if is_away(experiment, name, day, at_random=True) else None
            )
            for name, role in self._roles(now).items()
        }
        job = ForecastJob(secrets.token_hex(4), experiment, ClientTable(rows), issue)
        blobs = [self._store.of(trained.id).blob(hash) for hash in job.blobs()]
        self._store.add_job(job, blobs, self._admission.feeder_scope(schedule.id))
        return schedule.model_copy(update={"job": job.id})

    def _finish_job(self, schedule: Schedule, id: str, now: float) -> Schedule:
        job, error = self._store.of(id).load().run, self._store.header(id).error
        assert isinstance(job, ForecastJob)
        entry = DayLog(
            day=job.issue.day,
            model=job.issue.model_run,
            asked=len(job.clients),
            forecasts=sum(row.has_forecast for row in job.clients.values()),
            is_late=not schedule.is_replay and now >= schedule.times.time(job.issue.day + ONE_DAY),
            error=error,
            bytes=self._store.traffic_of(id),
            feeders=job.feeders,
        )
        log.info("%s  %d of %d clients forecast  %s", entry.day, entry.forecasts, entry.asked, error or "")
        self.schedules.add_day(schedule.id, entry, self._keep.days)
        self._store.delete(id)
        ends = [row.meter.end for row in job.clients.values() if row.meter]
        is_past_readings = max(ends, default=job.issue.now) < job.issue.now - MAX_REPLAY_SILENCE
        schedule = schedule.model_copy(update={"job": None})
        if schedule.is_replay and not schedule.final_day and is_past_readings:
            return schedule.model_copy(update={"final_day": entry.day})
        return schedule

    def _training_of(self, schedule: Schedule, day: date) -> tuple[Experiment, dict[str, Role]]:
        """The experiment and the clients of the training on a day."""
        until, experiment = schedule.times.time(day), schedule.experiment
        roles = {
            name: role for name, role in self._roles(until).items() if not is_away(experiment, name, day)
        }
        settings = {
            "data.until": format_stamp(until),
            "data.clients": "all",
            "data.test_clients": tuple(name for name, role in roles.items() if role == "test"),
            "feeders.enabled": False,  # The daily jobs make the feeders' sums.
        }
        for key, value in settings.items():
            experiment = experiment.with_setting(key, value)
        return experiment, roles

    def _start_training(self, schedule: Schedule, day: date) -> Schedule:
        id = secrets.token_hex(4)
        try:
            run = self._admission.new_run(id, *self._training_of(schedule, day), {})
        except StorageError:
            raise
        except FedloadError as error:
            return self._with_log(schedule, TrainingLog(day=day, run=id, outcome="failed", error=str(error)))
        origin = Origin(preset=f"the schedule's training of {day}")
        # With private layers there is no whole model to start from, or to compare with.
        if schedule.in_use and not schedule.experiment.personalization.has_private_weights:
            recipe = Plan.decode(self._store.latest(schedule.in_use, "plan")).recipe
            run = replace(run, experiment=run.experiment.with_setting("data.inputs", recipe.layout.columns))
            self._store.add_run(run, self._store.latest(schedule.in_use, "model"), recipe, origin=origin)
        else:
            self._store.add_run(run, b"", origin=origin)
        return schedule.model_copy(update={"training": id, "training_day": day})

    def _finish_training(self, schedule: Schedule, id: str) -> Schedule:
        assert schedule.training_day
        header = self._store.header(id)
        entry = TrainingLog(
            day=schedule.training_day,
            run=id,
            outcome="failed",
            error=header.error,
            bytes=self._store.traffic_of(id),
        )
        dropped: str | None = id
        run = self._trained(id) if header.status == "complete" else None
        if run and (comparison := run.training.comparison) and comparison.rmse_change is None:
            entry = entry.model_copy(update={"error": "Too few clients compared it with the model in use."})
        elif run:
            is_kept = not comparison or comparison.is_no_worse
            facts = {
                "clients": len(run.clients.rosters.active),
                "rmse_change": comparison and comparison.rmse_change,
            }
            entry = entry.model_copy(update=facts | {"outcome": "in use" if is_kept else "no better"})
            if is_kept:
                dropped = schedule.previous
                schedule = schedule.model_copy(update={"in_use": id, "previous": schedule.in_use})
        return self._with_log(self._retiring(schedule, dropped), entry, is_temporary=header.can_resume)

    def _with_log(self, schedule: Schedule, entry: TrainingLog, *, is_temporary: bool = True) -> Schedule:
        log.info("%s  training %s: %s  %s", entry.day, entry.run, entry.outcome, entry.error or "")
        is_soon = entry.outcome == "failed" and is_temporary
        pause = ONE_DAY if is_soon else timedelta(seconds=parse_duration(schedule.retrain))
        changes: dict[str, object] = {
            "training": None,
            "next_training": entry.day + pause,
            "trainings": (*schedule.trainings, entry)[-self._keep.trainings :],
        }
        if not schedule.in_use:  # The day has no forecast, and the next one tries to train again.
            self.schedules.add_day(schedule.id, DayLog(day=entry.day, error=entry.error), self._keep.days)
            changes["next_day"] = entry.day + ONE_DAY
            # A replay would only fail again on each of its days.
            changes["status"] = "ended" if schedule.is_replay else "active"
        return schedule.model_copy(update=changes)

    def _without_training(self, schedule: Schedule) -> Schedule:
        return self._retiring(schedule, schedule.training).model_copy(update={"training": None})

    def _retiring(self, schedule: Schedule, run: str | None) -> Schedule:
        if not run:
            return schedule
        self._store.delete(run)
        return schedule.model_copy(update={"retired": (*schedule.retired, run)[-MAX_RETIRED:]})

    def _is_over(self, schedule: Schedule, run: str, now: float) -> bool:
        return self._store.header(run).has_ended and not self._may_retry(schedule, run, now)

    def _may_retry(self, schedule: Schedule, run: str, now: float) -> bool:
        """A run that stopped for lack of clients is tried again, until the next day's issue time."""
        header = self._store.header(run)
        day = schedule.training_day if run == schedule.training else schedule.next_day - ONE_DAY
        is_in_time = day is not None and now < schedule.times.time(day + ONE_DAY) and not schedule.is_replay
        return header.status == "stopped" and header.can_resume and is_in_time

    def _retry(self, schedule: Schedule, run: str, now: float) -> bool:
        if (
            not self._may_retry(schedule, run, now)
            or 0 <= now - self._retried.get(run, -RETRY_SECONDS) < RETRY_SECONDS
        ):
            return False
        self._retried = {
            each: self._retried.get(each, 0) for each in (schedule.job, schedule.training) if each
        }
        self._retried[run] = now
        self._store.queue_again(run)
        return True

    def _trained(self, id: str) -> Run:
        run = self._store.of(id).load().run
        assert isinstance(run, Run)
        return run


def require_whole_days(retrain: str) -> None:
    if (
        not re.fullmatch(DURATION_PATTERN, retrain)
        or parse_duration(retrain) % DAY
        or parse_duration(retrain) > 3650 * DAY
    ):
        raise FedloadError(f"--retrain must be from 1 to 3,650 whole days, such as 7d, not {retrain!r}.")


def for_daily_use(experiment: Experiment) -> Experiment:
    """A schedule's trainings have no test period, and check each new model on the latest readings."""
    if experiment.model.issue == "every_step":
        raise FedloadError(
            "A schedule forecasts once a day, and this experiment at every step. "
            "Take the preset gate-closure, day-ahead or feeder, or set model.issue."
        )
    if experiment.data.generate:
        raise FedloadError("A schedule forecasts for real homes, so it takes no data.generate.")
    if experiment.model.start_from:
        raise FedloadError("A schedule trains its own first model, so it takes no model.start_from.")
    split = experiment.data.split if isinstance(experiment.data.split, str) else RECENT
    return (
        experiment.with_setting("data.split", split)
        .with_setting("data.test_history", "all")
        .without_lab_baselines()
    )
