"""All that a released version wrote still opens, and gives what it gave then."""

import io
import json
import shutil
import socket
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ai_edge_litert.interpreter import Interpreter

from fedload.client.forecaster import Feeding
from fedload.client.learner import decode
from fedload.series.readings import read_readings
from fedload_lab import api
from fedload_lab.backends.pilot import Pilot
from fedload_lab.runs.summary import ServerAccess
from tests.support import mid_step
from tests.support.commands import fedload, refusal, started
from tests.support.runs import run_unreported
from tests.support.server import Server

DEVICES = "house-01", "house-02", "house-03"


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "released")


def exported_forecast(export, released):
    feeding = Feeding.read(export / "feeding" / "house-01.json")
    _, encoded = feeding.next_inputs(read_readings(released / "homes" / "house-01"))
    lite = Interpreter(str(export / "predictor.tflite"))
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], encoded.inputs)
    lite.invoke()
    return decode(lite.get_tensor(lite.get_output_details()[0]["index"]), encoded)[0]


def expected_forecast(released):
    return pd.read_csv(released / "expected" / "forecast.csv")


def test_a_data_set_runs(released):
    run = run_unreported("frugal", data=released / "homes", out=released / "run")
    assert run.metrics.groupby("client").points.min().tolist() == [101] * 4


def test_a_complete_run_opens_and_is_reported(released):
    run = api.load(released / "complete")
    assert (len(run.rounds), len(run.forecasts), len(run.table("feeder"))) == (3, 3 * 72, 8)
    fedload("report", run.folder.path)
    error = run.metrics.query("method == 'personal'").rmse.mean()
    assert f"{error:.4f} kW" in (run.folder.path / "report.html").read_text()
    assert "measured" in fedload("planning", run.folder.path)


def test_a_run_and_its_export_give_the_same_forecast(released):
    readings = released / "homes" / "house-01" / "readings.csv"
    printed = fedload("forecast", released / "complete", "--client", "house-01", "--readings", readings)
    expected = expected_forecast(released)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, rtol=1e-5)
    np.testing.assert_allclose(
        exported_forecast(released / "export", released), expected.filter(like="forecast"), rtol=1e-5
    )


@pytest.mark.slow
def test_a_complete_run_is_exported_and_repeated(released):
    fedload("export", released / "complete", "--client", "house-01", "--out", released / "again")
    np.testing.assert_allclose(
        exported_forecast(released / "again", released),
        expected_forecast(released).filter(like="forecast"),
        rtol=1e-5,
    )
    repeated = run_unreported(released / "complete" / "experiment.toml", out=released / "repeated")
    np.testing.assert_allclose(
        np.load(repeated.folder.path / "model.npy"), np.load(released / "complete" / "model.npy"), atol=1e-5
    )


@pytest.mark.slow
def test_a_run_starts_from_a_stored_model_with_its_features(released):
    old = api.load(released / "complete")
    stored = old.folder.experiment().model_dump(mode="json")
    settings = {"data": stored["data"], "baselines": [], "training.rounds": 1, "training.learning_rate": 1e-9}
    settings["model"] = {key: stored["model"][key] for key in ("lookback", "hidden", "horizon", "issue")}
    settings["model"]["start_from"] = str(old.folder.path)
    run = run_unreported(settings=settings, out=released / "further")
    assert run.rounds.rmse[0] == pytest.approx(old.rounds.rmse.iloc[-1], rel=1e-4)


@pytest.mark.slow
def test_a_stopped_run_resumes(released):
    fedload("resume", released / "stopped")
    run, expected = api.load(released / "stopped"), pd.read_csv(released / "expected" / "stopped-metrics.csv")
    assert run.rounds["round"].tolist() == list(range(1, 13))
    np.testing.assert_allclose(run.metrics.rmse, expected.rmse, rtol=1e-4)


def test_a_sweep_is_reported_and_continued(released):
    table = pd.read_csv(released / "sweep" / "comparison.csv")
    arguments = ["frugal", "--vary", "training.epochs=1,3", "--seeds", 1, "--out", released / "sweep"]
    arguments += ["--set", f"data.clients={list(DEVICES)}", "--set", "model.lookback=7d"]
    arguments += ["--set", "data.split=[2016-11-14,2016-11-28,2016-12-02,2016-12-05]"]
    assert "2 are done already" in fedload("sweep", *arguments)
    reported = pd.read_csv(released / "sweep" / "report" / "comparison.csv")
    errors = ["setting", "method", "validation", "test"]  # A report computes the differences anew.
    pd.testing.assert_frame_equal(reported[errors], table[errors])


def test_a_pilot_keeps_its_runs_and_resumes_the_stopped_one(released):
    pilot = released / "pilot"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    access = ServerAccess(url=f"http://127.0.0.1:{port}", token_file=pilot / "server" / "operator.token")
    with ExitStack() as stack:
        stack.enter_context(started("serve", "--state", pilot / "server", "--port", port))
        for name in DEVICES:
            files = ["--token", pilot / f"{name}.token", "--readings", released / "homes" / name]
            stack.enter_context(
                started("client", "--server", access.url, *files, "--state", pilot / name, "--allow-plain")
            )
        operator = stack.enter_context(closing(Pilot(access)))
        assert [run.status for run in operator.runs()] == ["complete", "stopped"]
        assert len(operator.record("00000001").rounds) == 2
        operator.resume("00000002")
        *_, last = operator.follow("00000002")
        assert last.run.status == "complete"
        model = np.frombuffer(operator.latest("00000002", "model"), "<f4")
    np.testing.assert_allclose(
        model, np.fromfile(released / "expected" / "pilot-model.f32", "<f4"), atol=1e-4
    )
    assert sorted(path.name for path in (pilot / "house-01" / "runs").iterdir()) == ["00000001", "00000002"]


def test_runs_that_stopped_within_each_kind_of_step_end_as_they_would_have(released):
    expected = json.loads((released / "expected" / "mid-step.json").read_text())
    with closing(Server(released / "mid-step", mid_step.ROLES)) as server:
        assert {run: mid_step.finish(server, run) for run in expected} == expected


def test_a_store_that_cannot_be_migrated_is_left_as_it_was(released):
    file = released / "mid-step" / "state" / "server.db"
    with closing(sqlite3.connect(file)) as sql, sql:
        sql.execute("UPDATE runs SET state = '{' WHERE number = 3")
        before = list(sql.iterdump())
    assert "server.db is damaged" in refusal("revoke", "a", "--state", file.parent)
    with closing(sqlite3.connect(file)) as sql:
        assert list(sql.iterdump()) == before
