"""`fedload backtest`."""

import json

import numpy as np
import pandas as pd
import pytest

from fedload.series.readings import write_readings
from tests.support.commands import fedload, refusal, started
from tests.support.street import HOMES, SMALL_OPTIONS, street_readings, write_street

ARGUMENTS = ["backtest", "feeder", "--retrain", "5d", "--start", "2024-03-24", *SMALL_OPTIONS]


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return write_street(tmp_path_factory.mktemp("homes"), first_day=40, last_day=97)


@pytest.fixture(scope="module")
def played(homes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtests") / "first"
    return folder, fedload(*ARGUMENTS, "--data", homes, "--out", folder)


def forecasts(folder):
    return pd.concat(map(pd.read_csv, sorted(folder.glob("*/*/forecasts.csv"))), ignore_index=True)


def test_its_tables_follow_from_its_forecasts(played):
    folder, printed = played
    own = forecasts(folder).query("unique_id in @HOMES")
    assert own.groupby("unique_id").size().tolist() == [13 * 24 - 1] * 7
    april = own[own.ds >= "2024-03-31T23"]
    rmse = ((april.adaptive - april.y) ** 2).groupby(april.unique_id).mean() ** 0.5
    months = pd.read_csv(folder / "months.csv").set_index(["level", "period", "method"])
    row = months.loc["homes", "2024-04", "adaptive"]
    half_width = 2.446912 * rmse.std() / np.sqrt(7)  # Student's t for six degrees of freedom
    assert (row.rmse, row.rmse_high) == pytest.approx((rmse.mean(), rmse.mean() + half_width), rel=1e-4)
    before = own.cutoff < "2024-03-30"
    np.testing.assert_allclose(own.adaptive[before], own.first_model[before], rtol=1e-5)
    assert not np.allclose(own.adaptive[~before], own.first_model[~before], rtol=1e-5)
    page = (folder / "report.html").read_text()
    for expected in "Retraining every 5d", "In 30 days a client sends", "spring", "bottom_up":
        assert expected in printed
        assert expected in page
    fedload("report", folder, "--share")
    assert not any(name in (folder / "report-shared.html").read_text() for name in ("home-", ">elm"))


@pytest.mark.slow
def test_a_killed_backtest_resumes_and_no_forecast_uses_a_later_reading(played, tmp_path):
    for name in HOMES:
        (readings := street_readings(name, 40, 97)).power[52 * 24 + 9 :] *= (
            3  # from 2 April, 10:00 local time
        )
        write_readings(tmp_path / "homes" / name, readings)
    with started(*ARGUMENTS, "--data", tmp_path / "homes", "--out", tmp_path / "out") as command:
        assert any(line.startswith("2024-03-29  training") for line in command.stdout)
        command.kill()
    assert json.loads((tmp_path / "out" / "backtest.json").read_text())["status"] == "running"
    fedload("resume", tmp_path / "out", "--no-report")
    first, second = (forecasts(folder).drop(columns="y") for folder in (played[0], tmp_path / "out"))
    is_before = first.cutoff < "2024-04-02T09"
    pd.testing.assert_frame_equal(first[is_before], second[is_before])
    assert (first.week_mean != second.week_mean)[~is_before].all()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["household"], "once a day"),
        (["--retrain", "36h"], "whole days"),
        (["--start", "2030-01-01"], "They allow 2024-02-10 to 2024-04-05"),
        (["--start", "2024-02-12"], "The first training, on 2024-02-12, failed"),
    ],
)
def test_what_cannot_be_played_is_refused_and_leaves_no_folder(homes, tmp_path, more, message):
    assert message in refusal("backtest", *more, "--data", homes, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
