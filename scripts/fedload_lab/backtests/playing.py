"""Playing a schedule in virtual time, with the server's own scheduler and the clients' own code."""

import math
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import closing
from datetime import date
from typing import NamedTuple

from fedload.basics import DAY, Role
from fedload.client.handlers.describe import describe
from fedload.client.identity import ClientData, kept_files
from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.federation.engine import Engine
from fedload.federation.feeder_book import require_feeders
from fedload.federation.opening import require_alike
from fedload.federation.span import shared_span
from fedload.files import draft_folder
from fedload.models.cache import exported_model
from fedload.protocol.results import Description
from fedload.protocol.schedule import Schedule, ScheduleRequest
from fedload.series.issue_times import IssueTimes
from fedload.series.readings import read_readings
from fedload_lab.backends.simulation.clients import StartTasks, local_clients
from fedload_lab.backends.simulation.clock import VirtualClock
from fedload_lab.backends.simulation.event_loop import EventLoop
from fedload_lab.backtests.folder import BacktestFolder, BacktestSummary
from fedload_lab.backtests.scoring import write_backtest_results
from fedload_lab.runs.study import Study
from fedload_server.admission import Admission
from fedload_server.database import Database
from fedload_server.scheduler import Retention, Scheduler, for_daily_use, require_whole_days
from fedload_server.store import Store

FIRST_HISTORY = 56 * DAY  # By default, the first model is trained on this much.
KEEP_ALL = Retention(days=10**6, trainings=10**6)


class Player(NamedTuple):
    workers: int | None
    watch: Callable[[Schedule], None]


def create_backtest(experiment: Experiment, retrain: str, start: date | None, folder: BacktestFolder) -> None:
    require_whole_days(retrain)
    study = Study.check(for_daily_use(experiment), rehearse=False)
    study.dataset.require_apart(folder.path)
    descriptions = _describe_fleet(study)
    require_alike(descriptions)
    if study.experiment.feeders.enabled:
        require_feeders(descriptions, study.experiment)
    if unknown := {each.client for each in experiment.faults.away} - set(descriptions):
        raise FedloadError(f"faults.away names clients that do not exist: {name_some(sorted(unknown))}.")
    if not (span := shared_span(descriptions)):
        raise FedloadError("There is no span of time in which most clients have readings.")
    [(timezone, _)] = Counter(each.timezone for each in descriptions.values()).most_common(1)
    times = IssueTimes(timezone, experiment.model.issue_seconds)
    days = times.days_within(*span)
    usual = times.days_within(span[0] + min(FIRST_HISTORY, (span[1] - span[0]) * 2 // 3), span[1])
    if not (start := start or next(iter(usual), None)) or start not in days:
        within = f"They allow {days[0]} to {days[-1]}." if days else "They hold no whole day."
        raise FedloadError(f"--start must be a day with readings before it, and after it. {within}")
    folder.files.create_files(study.experiment, study.user_files)
    study = study.on_a_copy(folder.files.readings)
    folder.write_summary(
        BacktestSummary(
            id=secrets.token_hex(4),
            inputs_sha256=study.fingerprint(),
            retrain=retrain,
            start=start,
            final_day=days[-1],
            timezone=timezone,
            unit=next(iter(descriptions.values())).unit,
            clients=len(descriptions),
        )
    )


def play_backtest(folder: BacktestFolder, player: Player) -> None:
    """Goes on from wherever the backtest was stopped."""
    files = folder.files
    with files.writing():
        if (summary := folder.summary()).status != "complete":
            study = Study.check(files.experiment(), rehearse=False, copy=files.readings)
            if study.fingerprint() != summary.inputs_sha256:
                raise FedloadError(f"The settings or your own code have changed since {folder.path} began.")
            with closing(Database(files.server_state)) as database:
                scheduler = _scheduler(database, study)
                if not scheduler.schedules.find(summary.id):
                    fields = summary.model_dump(include={"id", "retrain", "start", "final_day"})
                    scheduler.create(
                        ScheduleRequest(experiment=study.experiment, **fields), summary.timezone, math.inf
                    )
                _play(scheduler, database, study, folder, player)
                schedule = scheduler.schedules.get(summary.id)
                if not schedule.in_use:
                    raise FirstTrainingError(
                        f"The first training, on {summary.start}, failed. {schedule.trainings[-1].error}"
                    )
                days = scheduler.schedules.days(summary.id, KEEP_ALL.days)
            write_backtest_results(folder, study, schedule, days, player.workers)
            folder.write_summary(summary.model_copy(update={"status": "complete"}))
        files.drop_state()


class FirstTrainingError(FedloadError):
    """The backtest has no model, so there is nothing to resume."""


def _describe_fleet(study: Study) -> dict[str, Description]:
    folders = study.dataset.folders.items()
    return {
        name: describe(ClientData(read_readings(each), "", 0), with_feeder=True) for name, each in folders
    }


def _scheduler(database: Database, study: Study) -> Scheduler:
    starts = {name: each.start for name, each in _describe_fleet(study).items()}

    def roles(now: int) -> Mapping[str, Role]:
        """A meter is enrolled once it has a reading."""
        return {name: role for name, role in study.roles.items() if starts[name] < now}

    return Scheduler(database, roles, Admission(study.user_files), KEEP_ALL)


def _play(
    scheduler: Scheduler, database: Database, study: Study, folder: BacktestFolder, player: Player
) -> None:
    store = Store(database)
    try:
        with local_clients(study, folder.files, player.workers) as clients:
            while schedule := scheduler.schedules.active():
                player.watch(schedule)
                if schedule.in_use and not folder.first_model.exists():
                    _keep_first_model(store, schedule.in_use, study, folder)
                if run := store.start_next_run("forecast") or store.start_next_run():
                    _drive(store, run, study, clients.start_tasks)
                else:
                    scheduler.advance(math.inf)
    except BrokenExecutor:
        raise FedloadError(f"A worker process died. `fedload resume {folder.path}` continues.") from None


def _drive(store: Store, run: str, study: Study, start_tasks: StartTasks) -> None:
    clock = VirtualClock(store.of(run).database)
    engine = Engine(store.of(run), clock, exported_model, study.user_files)
    for _ in EventLoop(engine, store.of(run), clock, start_tasks).run():
        pass


def _keep_first_model(store: Store, run: str, study: Study, folder: BacktestFolder) -> None:
    with draft_folder(folder.files.state) as scratch:
        (draft := scratch / "first").mkdir()
        (draft / "plan").write_bytes(store.latest(run, "plan"))
        (draft / "model").write_bytes(store.latest(run, "model"))
        for client in study.roles:
            if (kept := kept_files(folder.files.client_states / client, run)).exists():
                shutil.copytree(kept, kept_files(draft / "clients" / client, "first"))
        draft.rename(folder.first_model)
