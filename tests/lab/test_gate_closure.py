"""Tomorrow's forecast, issued at 10:00, over the weekend on which autumn's clocks go back."""

import io
import time

import numpy as np
import pandas as pd
import pytest

from fedload.client.forecaster import Feeding
from fedload.errors import FedloadError
from fedload.series.readings import read_readings
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.importing.options import ImportOptions
from tests.support.commands import fedload
from tests.support.heated_homes import changed_from, write_homes
from tests.support.runs import next_forecast, run_unreported

FIRST = pd.Timestamp("2024-09-11 00:00Z")
ISSUED = pd.Timestamp("2024-10-26 10:00", tz="Europe/Berlin")
ORIGIN = (ISSUED - FIRST) // pd.Timedelta("1h")
SETTINGS = {
    "model.name": "linear",
    "training.rounds": 8,
    "training.learning_rate": 0.01,
    "personalization.epochs": [1],
    "baselines": ["previous_day", "week_mean", "pooled"],
}


def run_on(folder, change=lambda name, power: power):
    homes = write_homes(folder / "homes", change, int(FIRST.timestamp()))
    return run_unreported("gate-closure", data=homes, settings=SETTINGS, out=folder / "run")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_on(tmp_path_factory.mktemp("gate"))


def long_day(run):
    return run.forecasts[run.forecasts.cutoff == ISSUED - pd.Timedelta("1h")]


def test_each_forecast_covers_the_next_calendar_day(run):
    own = run.forecasts.query("unique_id == 'home-1'")
    times, issued = (
        each.dt.tz_convert("Europe/Berlin") for each in (own.ds, own.cutoff + pd.Timedelta("1h"))
    )
    assert set(issued.dt.hour) == {10}
    assert set(times.dt.date - issued.dt.date) == {pd.Timedelta("1D")}
    assert times.groupby(times.dt.day).size().to_dict() == dict.fromkeys(range(22, 31), 24) | {27: 25}
    assert set(run.table("leads").lead) == set(range(15, 40))
    assert "issued at 10:00 local time" in Verdict([run.folder]).sentences()[0]

    power = pd.read_csv(
        run.folder.path.with_name("homes") / "home-1" / "readings.csv", index_col=0, parse_dates=True
    ).power
    np.testing.assert_array_equal(own.y, power[own.ds])
    # Yesterday's reading is known only up to the issue time.
    back = np.where(own.ds - pd.Timedelta("24h") <= own.cutoff, 24, 48)
    np.testing.assert_array_equal(own.previous_day, power[own.ds - pd.to_timedelta(back, "h")])
    errors = run.metrics.groupby("method").rmse.mean()
    assert errors["adaptive"] < 0.9 * errors["week_mean"]


def test_readings_after_the_issue_time_change_nothing(run, tmp_path):
    before, after = long_day(run), long_day(run_on(tmp_path, changed_from(ORIGIN)))
    assert len(before) == 4 * 25
    assert (before.y != after.y).all()
    pd.testing.assert_frame_equal(before.drop(columns="y"), after.drop(columns="y"), check_exact=True)


@pytest.mark.parametrize("later", [0, 5])
def test_forecast_gives_the_runs_own_rows(run, tmp_path, later):
    table = pd.read_csv(run.folder.path.with_name("homes") / "home-4" / "readings.csv")[: ORIGIN + 39]
    table.loc[ORIGIN + later :, "power"] = np.nan
    table.to_csv(file := tmp_path / "latest.csv", index=False)
    printed = fedload("forecast", run.folder.path, "--client", "home-4", "--readings", file)
    printed = pd.read_csv(io.StringIO(printed), parse_dates=["time"])
    expected = long_day(run).query("unique_id == 'home-4'")
    assert printed.time.tolist() == expected.ds.tolist()
    np.testing.assert_allclose(printed.forecast, expected.adaptive, rtol=1e-6)


@pytest.mark.parametrize(("now", "day"), [("10:20", 27), ("08:00", 27), ("05:00", 26)])
def test_late_readings_still_give_tomorrow_once_the_issue_time_is_near(run, tmp_path, monkeypatch, now, day):
    table = pd.read_csv(run.folder.path.with_name("homes") / "home-4" / "readings.csv")[: ORIGIN + 39]
    table.loc[ORIGIN - 10 :, "power"] = np.nan
    table.to_csv(file := tmp_path / "latest.csv", index=False)
    monkeypatch.setattr(time, "time", pd.Timestamp(f"2024-10-26 {now}", tz="Europe/Berlin").timestamp)
    printed = next_forecast(run.folder, "home-4", file, ImportOptions(), (warnings := []).append)
    assert printed.time[0] == f"2024-10-{day - 1}T22:00:00Z"
    assert ("10 of the 24 steps" if day == 27 else "the forecast for 2024-10-26") in " ".join(warnings)


def test_an_export_gives_as_many_times_as_the_day_has(run):
    feeding = Feeding.read(run.folder.clients / "home-1" / "feeding.json")
    readings = read_readings(run.folder.path.with_name("homes") / "home-1")
    readings.power[ORIGIN - 24 :] = np.nan
    times, encoded = feeding.next_inputs(readings)
    assert (len(times), encoded.offset.shape, encoded.inputs.shape[1]) == (24, (1, 24), 25)


@pytest.mark.parametrize("issue", ["24:00", "10", "noon", 10])
def test_a_time_that_is_none_is_refused(fleet, tmp_path, issue):
    with pytest.raises(FedloadError, match='a local time such as "10:00"'):
        run_unreported("gate-closure", data=fleet, settings={"model.issue": issue}, out=tmp_path / "run")
