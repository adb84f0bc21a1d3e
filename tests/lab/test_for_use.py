"""Runs with no test period, retraining, and the forecasts that follow."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload.series.readings import read_readings, write_readings
from fedload_lab import api
from fedload_lab.backends.base import Options
from fedload_lab.execution.runner import resume_run, run_study
from fedload_lab.importing.appending import append_files
from fedload_lab.importing.options import ImportOptions
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from tests.support.commands import CHECKOUT, fedload, refusal
from tests.support.heated_homes import HOURS, write_homes
from tests.support.runs import run_unreported
from tests.support.street import SMALL, street_readings, write_street

FOR_USE = SMALL | {"data.split": "7d"}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return write_street(tmp_path_factory.mktemp("homes"), last_day=40)


@pytest.fixture(scope="module")
def run(homes, tmp_path_factory):
    return run_unreported(
        "day-ahead", data=homes, settings=FOR_USE, out=tmp_path_factory.mktemp("runs") / "run"
    )


def test_a_run_may_train_up_to_the_latest_reading(homes, run, tmp_path):
    assert (run.summary["periods"]["validation"], run.metrics.empty) == ("2024-02-03T00:00:00Z", True)
    printed = fedload("run", "frugal", "--data", homes, "--set=data.split=[1,0,0]", "--out", tmp_path / "all")
    assert "no verdict. It trained on readings up to 2024-02-10T00:00:00Z" in printed
    assert "no verdict" in (tmp_path / "all" / "report.html").read_text()
    assert "must have one" in refusal("sweep", "frugal", "--set=data.split=7d", "--out", tmp_path / "sweep")


@pytest.mark.parametrize("masking", [False, True])
def test_a_retrained_model_is_kept_only_if_it_is_no_worse(homes, run, tmp_path, masking):
    def retrained(rate):
        changes = {
            "model.start_from": run.folder.path,
            "training.learning_rate": rate,
            "privacy.masking": masking,
        }
        return run_unreported("day-ahead", data=homes, settings=FOR_USE | changes, out=tmp_path / str(rate))

    better, worse = retrained(0.003), retrained(0.5)
    errors = [each.validation.query("method == 'global'").rmse.mean() for each in (better, run)]
    assert better.summary["comparison"]["rmse_change"] == pytest.approx(errors[0] - errors[1], abs=1e-6)
    assert errors[0] < errors[1]
    assert worse.summary["comparison"]["rmse_change"] > 0
    assert worse.summary["model_sha256"] == run.summary["model_sha256"] != better.summary["model_sha256"]


def test_with_noise_each_device_keeps_the_better_model(homes, run, tmp_path):
    noisy = {"model.start_from": run.folder.path, "privacy.epsilon": 0.1, "privacy.clip": 1}
    again = run_unreported("day-ahead", data=homes, settings=FOR_USE | noisy, out=tmp_path / "noisy")
    assert again.summary["model_sha256"] != run.summary["model_sha256"]
    np.testing.assert_array_equal(
        np.load(again.folder.clients / "home-1" / "shared.npy"), run.folder.weights()
    )


def test_new_rows_disturb_no_run_and_hide_no_leak(homes, run, tmp_path):
    def append_and_stop(progress):
        if progress.round:
            (file := tmp_path / "home-1.csv").write_text(
                "time,power\n2024-01-05T00:00Z,3\n2024-02-10T00:00Z,1\n"
            )
            append_files([file], data, ImportOptions())
            write_readings(data / "home-9", street_readings("home-9"))
            raise KeyboardInterrupt

    data, folder = shutil.copytree(homes, tmp_path / "homes"), RunFolder(tmp_path / "run")
    study = Study.check(run.folder.experiment().with_setting("data.path", str(data)))
    with pytest.raises(KeyboardInterrupt):
        run_study(study, "sim", folder, Options(print), append_and_stop)
    resume_run(folder, Options(print), lambda _: None)
    pd.testing.assert_frame_equal(folder.table("validation"), run.validation)
    with pytest.raises(FedloadError, match="trained on readings of home-1"):
        api.run(
            "day-ahead", data=data, settings=SMALL | {"model.start_from": folder.path}, out=tmp_path / "leak"
        )


def test_the_fleets_table_has_each_clients_forecast_a_new_meters_and_a_late_ones(
    homes, run, tmp_path, caplog
):
    data = shutil.copytree(homes, tmp_path / "homes")
    for name, span in {"home-8": (35, 40), "home-9": (39, 40), "home-2": (0, 38)}.items():
        write_readings(data / name, street_readings(name, *span))
    table = api.forecast(run, data=data)
    assert table.groupby("client").time.min().to_dict() == {
        f"home-{number}": pd.Timestamp("2024-02-10", tz="UTC") for number in range(1, 9)
    }
    for expected in (
        "no personal model for home-8, home-9",
        "home-9: No forecast. Too few readings",
        "home-2: 24 of",
    ):
        assert expected in caplog.text
    printed = pd.read_csv(io.StringIO(fedload("forecast", run.folder.path, "--data", data)))
    np.testing.assert_allclose(printed.forecast, table.forecast, rtol=1e-6)
    for name in "home-1", "home-8":
        alone = api.forecast(run, client=name, readings=data / name / "readings.csv")
        np.testing.assert_allclose(alone.forecast, table.forecast[table.client == name])
    actual = street_readings("home-8", 40, 41).power
    assert np.sqrt(np.mean((alone.forecast - actual) ** 2)) < 0.7 * actual.std()


def test_a_weather_table_stands_in_for_rows_that_are_known_ahead(tmp_path):
    homes, cut = write_homes(tmp_path / "homes"), HOURS - 49
    run = run_unreported(
        "day-ahead", data=homes, settings=FOR_USE | {"model.features": ["inputs"]}, out=tmp_path / "run"
    )
    for folder in homes.iterdir():
        readings = read_readings(folder)
        end = readings.start + cut * readings.step
        write_readings(tmp_path / "short" / folder.name, readings.between(readings.start, end))
        write_readings(
            tmp_path / "ahead" / folder.name, readings.as_of(end).between(readings.start, readings.end)
        )
    weather = tmp_path / "weather.csv"
    pd.read_csv(homes / "home-1" / "readings.csv")[["time", "heat"]][cut:].to_csv(weather, index=False)
    with pytest.raises(FedloadError, match="No client has a forecast"):
        api.forecast(run, data=tmp_path / "short")
    pd.testing.assert_frame_equal(
        api.forecast(run, data=tmp_path / "short", weather=weather),
        api.forecast(run, data=tmp_path / "ahead"),
    )


@pytest.mark.slow
def test_the_tutorial_runs_as_written_to_a_feeders_forecast(tmp_path):
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    commands = re.findall(r"^fedload (.*)", (CHECKOUT / "docs" / "tutorial.md").read_text(), re.MULTILINE)
    printed = {command: fedload(*command.split(), cwd=tmp_path) for command in commands}
    table = pd.read_csv(io.StringIO(printed["forecast runs/street --feeders"]))
    assert (len(table), table.time[0], table.rating[0]) == (24, "2017-03-08T08:00:00Z", 12)
    assert "have no epsilon" in printed["audit runs/street"]
