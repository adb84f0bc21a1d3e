"""A schedule on the real coordinator and client code, with a calendar that the test sets."""

import shutil
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from fedload.client.identity import Client, ClientData
from fedload.client.work import perform
from fedload.errors import FedloadError
from fedload.experiment.loading import load_experiment
from fedload.hashing import code_version
from fedload.models.cache import exported_model
from fedload.privacy.policy import LAB_POLICY, Policy
from fedload.protocol.results import Registration, TaskReport
from fedload.protocol.schedule import ScheduleRequest
from fedload.protocol.tasks import kind_of
from fedload_server import coordinator as coordinator_module
from fedload_server.client_service import ClientService
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.operator_service import OperatorService
from fedload_server.scheduler import Retention
from fedload_server.tokens import Identity, enroll, revoke
from tests.support.engine import SetClock
from tests.support.street import HOMES, SMALL, write_street

ID = "a" * 8


class Calendar(SetClock):
    def calendar(self):
        return self.date.timestamp()


class Utility:
    def __init__(self, database, homes, storage):
        self.database, self.clock = database, Calendar()
        self.devices = {
            name: Client(name, "train", ClientData.read(homes / name), storage / name, LAB_POLICY)
            for name in HOMES
        }
        for name in HOMES:
            enroll(database, Identity("train", name), name)
        self.restart()

    def restart(self):
        self.coordinator = Coordinator(self.database, exported_model, clock=self.clock)
        self.clients, self.schedules = (
            ClientService(self.coordinator),
            OperatorService(self.coordinator).schedules,
        )
        for name, device in self.devices.items():
            fields = {
                "version": code_version("fedload"),
                "data": device.data.data_hash,
                "timezone": "Europe/London",
            }
            self.clients.register(name, Registration(**fields))

    def create(self, day, retrain="3d", **settings):
        self.set(day)
        changes = (
            SMALL
            | {"personalization.epochs": []}
            | {key.replace("__", "."): each for key, each in settings.items()}
        )
        experiment = load_experiment("gate-closure", None, changes)
        self.schedules.create(ScheduleRequest(id=ID, experiment=experiment, retrain=retrain))
        return self.work()

    def set(self, day, hour=12):
        self.clock.date = datetime(2024, *day, hour, tzinfo=UTC)
        return self

    def work(self, does=lambda task: True):
        """Plays the devices until nothing more happens."""
        idle_turns = 0
        while idle_turns < 3:
            revision = self.coordinator.revision
            for lane in self.coordinator.lanes:
                self.coordinator.tick(lane)
            for name in self.coordinator.roles():
                if (task := self.clients.next_task(name, 0)) and does(task):
                    downloads = task.downloads().items()
                    blobs = {
                        blob: self.clients.download(name, kind_of(blob), hash) for blob, hash in downloads
                    }
                    result, update, _ = perform(task, self.devices[name], blobs)
                    self.clients.accept(name, task, TaskReport(result=result), update)
            idle_turns = (idle_turns + 1) * (revision == self.coordinator.revision)
        return self

    @property
    def schedule(self):
        return self.schedules.all()[-1]

    def days(self):
        return self.schedules.days(ID, 99).days


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return write_street(tmp_path_factory.mktemp("homes"), first_day=45)


@pytest.fixture
def utility(homes, tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator_module, "_TICK_SECONDS", 0)
    with closing(Database(tmp_path / "server")) as database:
        yield Utility(database, homes, tmp_path)


def test_the_issue_time_follows_the_clocks_and_a_missed_day_is_done_once(utility):
    utility.create((3, 29), retrain="2d")
    assert [
        len(utility.set(*time).work().days()) for time in [((3, 30), 9), ((3, 30), 10), ((3, 31), 8)]
    ] == [1, 2, 2]
    assert len(utility.set((3, 31), 9).work().days()) == 3  # 10:00 in summer time
    utility.set((4, 6)).restart()
    days = utility.work().days()
    assert [day.day for day in days] == [date(2024, 3, 29) + timedelta(count) for count in range(9)]
    assert [(day.forecasts, day.is_late) for day in days[-3:]] == [(7, True), (7, True), (7, False)]
    assert [each.day.day for each in utility.schedule.trainings] == [29, 31, 6]
    assert utility.set((4, 5)).work().set((4, 6)).work().days() == days  # The clock was set back.


def test_a_clock_that_was_far_ahead_does_not_stall_it(utility):
    utility.create((3, 20), retrain="300d").set((12, 24)).work()
    assert (utility.set((3, 21)).work().days()[-1].day, utility.days()[-1].forecasts) == (
        date(2024, 3, 21),
        7,
    )


def test_a_forecast_does_not_wait_for_a_training(utility):
    first = utility.create((3, 20), retrain="1d").schedule.in_use
    for day in 21, 22:
        utility.set((3, day)).work(lambda task: task.kind != "train")
    assert [(day.model, day.forecasts) for day in utility.days()] == [(first, 7)] * 3
    assert utility.coordinator.engine.phase.name == "train"


def test_a_worse_model_is_not_used_and_the_one_before_can_be_restored(utility):
    def set_learning_rate(rate):
        experiment = utility.schedule.experiment.with_setting("training.learning_rate", rate)
        utility.coordinator.scheduler.schedules.save(
            utility.schedule.model_copy(update={"experiment": experiment})
        )

    first = utility.create((4, 1), training__learning_rate=1e-6, training__epochs=5).schedule.in_use
    set_learning_rate(0.003)
    with pytest.raises(FedloadError, match="no earlier model"):
        utility.schedules.restore(ID)
    second = utility.set((4, 4)).work().schedule.in_use
    assert (utility.schedules.restore(ID).in_use, utility.schedule.previous) == (first, second)
    set_learning_rate(0.9)
    utility.set((4, 7)).work().set((4, 8)).work()
    assert [each.outcome for each in utility.schedule.trainings] == ["in use", "in use", "no better"]
    assert {day.model for day in utility.days()} == {first}
    with pytest.raises(FedloadError, match="one at a time"):
        utility.schedules.create(ScheduleRequest(experiment=utility.schedule.experiment, retrain="1d"))
    utility.schedules.end(ID)
    assert len(utility.set((4, 9)).work().days()) == 8


def test_the_store_and_the_devices_do_not_grow(utility, tmp_path):
    def sizes(day):
        for each in range(day - 4, day + 1):
            utility.set((3, each)).work()
        tables = [
            name for (name,) in utility.database.query("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        rows = [utility.database.query(f"SELECT count(*) FROM {table}") for table in tables]
        return rows, len(utility.schedule.trainings), len(list(tmp_path.glob("home-1/[pr]*/*")))

    utility.coordinator.scheduler._keep = Retention(days=3, trainings=2)
    utility.create((3, 10), retrain="1d")
    assert sizes(15) == sizes(20)


def test_feeders_follow_a_revoked_device(utility):
    utility.create((3, 20), retrain="30d", feeders__enabled=True)
    revoke(utility.database, "home-7")
    for day in 21, 22, 23:
        utility.set((3, day)).work()
    [status] = utility.schedules.feeders(ID).feeders
    assert (status.forecast.day, status.forecast.homes, status.recent_errors.days) == (
        date(2024, 3, 24),
        6,
        3,
    )
    last_hour = [device.data.readings for device in utility.devices.values()][:6]
    total = sum(each.power[each.index(status.forecast.cutoff)] for each in last_hour)
    assert utility.coordinator.store.feeder(ID, "elm").total[-1] == pytest.approx(total)
    for name in "home-5", "home-6":
        revoke(utility.database, name)
    assert "elm has 4 homes with" in utility.set((3, 24)).work().schedules.feeders(ID).feeders[0].problem


def test_a_device_whose_budget_is_spent_still_forecasts(utility):
    poor = utility.devices["home-1"] = replace(utility.devices["home-1"], policy=Policy(max_epsilon=1.2))
    name = poor.policy.name_data(poor.data.data_hash, poor.storage)
    registration = utility.coordinator.registrations["home-1"]
    utility.clients.register("home-1", registration.model_copy(update={"data": name}))
    utility.create((3, 20), retrain="1d", privacy__epsilon=1).set((3, 21)).work().set((3, 22)).work()
    assert [day.forecasts for day in utility.days()] == [7] * 3
    assert [each.outcome for each in utility.schedule.trainings] == ["in use"] * 3
    assert [
        len(each.clients) for each in utility.coordinator.store.record(utility.schedule.in_use).rounds
    ] == [6]


def test_a_wrong_clock_loses_no_sums_and_a_lost_state_folder_freezes_no_home(utility):
    def total_is_right():
        load = utility.coordinator.store.feeder(ID, "elm")
        readings = [device.data.readings for device in utility.devices.values()]
        return load.total[-1] == pytest.approx(sum(each.power[each.index(load.end) - 1] for each in readings))

    utility.create((4, 10), retrain="300d", feeders__enabled=True)
    shutil.rmtree(utility.devices["home-3"].storage)
    assert utility.set((4, 11)).work().days()[-1].forecasts == 7
    assert total_is_right()
    steps = len(utility.coordinator.store.feeder(ID, "elm").total)
    assert "0 homes with recent readings" in utility.set((12, 24)).work().days()[-1].feeders.problems["elm"]
    assert len(utility.coordinator.store.feeder(ID, "elm").total) == steps


def test_a_replay_ends_today_and_cannot_start_later(utility):
    experiment = load_experiment("gate-closure", None, SMALL)
    with pytest.raises(FedloadError, match="starts in the past"):
        utility.set((4, 2)).schedules.create(
            ScheduleRequest(experiment=experiment, retrain="9d", start=date(2024, 4, 3))
        )
    utility.schedules.create(
        ScheduleRequest(id=ID, experiment=experiment, retrain="9d", start=date(2024, 4, 1))
    )
    assert ([day.day.day for day in utility.work().days()], utility.schedule.status) == ([1, 2], "ended")
    assert not (utility.devices["home-1"].storage / "forecasts").exists()
    utility.schedules.create(ScheduleRequest(experiment=experiment, retrain="9d"))
    assert len(utility.work().coordinator.store.headers()) == 1
