"""Three weeks of a pilot with real processes and TLS, on a calendar that the test turns."""

import io
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import date, timedelta

import numpy as np
import pandas as pd
import psutil
import pytest

from fedload.series.issue_times import IssueTimes
from fedload.series.readings import write_readings
from fedload_lab.backends.pilot import Pilot
from fedload_lab.importing.appending import append_files
from fedload_lab.importing.options import ImportOptions
from fedload_lab.runs.summary import ServerAccess
from tests.support.commands import fedload, make_certificate, on_a_device, started, wait_until
from tests.support.street import HOMES, SMALL_OPTIONS, street_readings

TIMES = IssueTimes("Europe/London", 36_000)
DAYS = [date(2024, 3, 20) + timedelta(count) for count in range(21)]
JOINS, AWAY, KILLED_AT_WORK, DOWN = DAYS[4], DAYS[12:16], DAYS[7], DAYS[17:19]
SETTINGS = ["feeder", "--retrain=7d", *SMALL_OPTIONS, "--set=training.deadline=12"]
SERVE = """
import pathlib, fedload.federation.clock as clock, fedload_lab.cli as cli
clock.Clock.calendar = lambda self: float(pathlib.Path("calendar").read_text())
cli.main()
"""


def readings_of(name):
    return street_readings(
        name, first_day=83 if name == "home-8" else 30
    )  # That is the day on which it joins.


class Street(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.devices = folder, {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"https://localhost:{self.port}"

    def serve(self):
        command = [
            sys.executable,
            "-c",
            SERVE,
            "serve",
            f"--port={self.port}",
            "--cert=mec.pem",
            "--key=mec.key",
        ]
        log = self.enter_context((self.folder / "server.log").open("a"))
        self.server = self.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.callback(self.server.terminate)

    def kill_server(self):
        processes = [psutil.Process(self.server.pid), *psutil.Process(self.server.pid).children()]
        for process in processes:
            process.kill()
        self.server.wait()
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in processes))

    def switch_on(self, name):
        files = ["--token", f"{name}.token", "--readings", f"homes/{name}", "--state", name]
        self.devices[name] = self.enter_context(
            started("client", "--server", self.url, "--ca=mec.pem", *files)
        )
        assert any("connected" in line for line in self.devices[name].stdout)

    def install(self, name, day):
        readings = readings_of(name)
        write_readings(self.folder / "homes" / name, readings.between(readings.start, TIMES.time(day)))
        fedload("enroll", name)

    def turn_to(self, day):
        """The day's readings arrive, a little past the issue time, and then that time comes."""
        for folder in (self.folder / "homes").iterdir():
            rows = readings_of(folder.name).between(TIMES.time(day) - 30 * 3600, TIMES.time(day) + 2 * 3600)
            times = pd.to_datetime(rows.times(np.arange(len(rows.power))), unit="s", utc=True)
            pd.DataFrame({"time": times, "power": rows.power}).to_csv("rows.csv", index=False)
            append_files([self.folder / "rows.csv"], folder, ImportOptions())
        (self.folder / "next").write_text(str(TIMES.time(day) + 7200))
        (self.folder / "next").replace("calendar")


@pytest.mark.slow
def test_three_weeks_of_a_pilot_equal_a_backtest_of_the_same_events(tmp_path, monkeypatch):
    def is_done(day):
        [schedule] = operator.schedules() if operator.fleet() else ()
        return schedule.next_day > day and not (schedule.job or schedule.training)

    monkeypatch.chdir(tmp_path)
    make_certificate(tmp_path, "mec")
    with Street(tmp_path) as street:
        for name in HOMES:
            street.install(name, DAYS[0])
        street.turn_to(DAYS[0])
        street.serve()
        for name in HOMES:
            street.switch_on(name)
        remote = ["--server", street.url, "--ca", "mec.pem"]
        id = fedload("schedule", *SETTINGS, *remote).split("  active")[0].split()[-1]
        access = ServerAccess(url=street.url, token_file="fedload-server/operator.token", authority="mec.pem")
        operator = street.enter_context(closing(Pilot(access)))
        for day in DAYS:
            if day == JOINS:
                street.install("home-8", day)
                street.switch_on("home-8")
            if day == AWAY[0]:
                street.devices["home-2"].kill()
            if day == AWAY[-1] + timedelta(1):
                street.switch_on("home-2")
            if day == DOWN[0]:
                street.kill_server()
            street.turn_to(day)
            if day == KILLED_AT_WORK:
                wait_until(lambda: operator.schedules()[0].training)
                street.kill_server()
            if day in (KILLED_AT_WORK, DOWN[-1]):
                street.serve()
            if day != DOWN[0]:
                wait_until(lambda day=day: is_done(day), 120)
        days, [status] = operator.days(id, 99), operator.feeders(id)
        printed = pd.read_csv(io.StringIO(fedload("schedule", "--forecasts", *remote)))
        assert "ended" in fedload("schedule", "--end", id, *remote)

    assert [day.day for day in days] == DAYS
    assert [day.forecasts for day in days] == [7] * 7 + [8] * 5 + [7] * 4 + [8] * 5
    assert [day.day for day in days if day.is_late] == DOWN[:1]
    assert (printed.forecast.tolist(), status.recent_errors.days) == (
        list(status.forecast.values["feeder"]),
        20,
    )

    for name in (*HOMES, "home-8"):
        write_readings(tmp_path / "history" / name, readings_of(name))
    away = f'faults.away=[{{client="home-2", start={AWAY[0]}, end={AWAY[-1] + timedelta(1)}}}]'
    fedload(
        "backtest",
        *SETTINGS,
        f"--start={DAYS[0]}",
        "--data=history",
        "--set",
        away,
        "--out=backtest",
        "--no-report",
    )
    for name in (*HOMES, "home-8"):
        kept = pd.concat(
            map(pd.read_csv, sorted(tmp_path.glob(f"{name}/forecasts/*.csv"))), ignore_index=True
        )
        replayed = pd.read_csv(f"backtest/clients/{name}/forecasts.csv")[: len(kept)]
        for ours, theirs in {
            "time": "ds",
            "cutoff": "cutoff",
            "forecast": "adaptive",
            "forecast-hi-80": "adaptive-hi-80",
        }.items():
            assert kept[ours].tolist() == replayed[theirs].tolist()
    replayed = pd.read_csv("backtest/feeders/elm/forecasts.csv")
    for method in "feeder", "feeder-lo-80", "bottom_up":
        served = [value for day in days for value in day.feeders.forecasts[0].values[method]]
        assert served == replayed[method].tolist()[: len(served)]
    assert [day.feeders.forecasts[0].cutoff for day in days] == [TIMES.time(day) - 3600 for day in DAYS]

    # With the server gone, a device still gives the forecast that it made last.
    alone = on_a_device("forecast", "home-8")
    assert pd.read_csv(io.StringIO(alone.stdout)).forecast.tolist() == kept.forecast.tolist()[-24:], (
        alone.stderr
    )
