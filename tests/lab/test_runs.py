"""Whole runs through the command, on made-up homes."""

import json

import numpy as np
import pandas as pd
import pytest
from utilsforecast import losses

from fedload.hashing import sha256
from fedload.series.readings import write_readings
from tests.support.commands import fedload, refusal, summary_of
from tests.support.fleets import HOUR, NAMES, START, daily_load, make_readings, tiny_arguments, write_fleet

METHODS = ["global", "personal_1", "personal", "last_value", "previous_day", "week_mean"]


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "first"
    printed = fedload(*tiny_arguments(fleet, out))
    (out.parent / "printed").write_text(printed)
    return out


def hash_of(data, out, *more):
    fedload(*tiny_arguments(data, out, *more))
    return summary_of(out)["model_sha256"]


def test_the_terminal_shows_rounds_tables_gain_and_a_verdict(run):
    printed = (run.parent / "printed").read_text()
    metrics = pd.read_csv(run / "metrics.csv")
    error = metrics.query("method == 'personal'").rmse.mean()
    training = metrics[(metrics.role == "train") & (metrics.method == "global")].rmse
    [row, *_] = [line.split() for line in printed.splitlines() if line.startswith("global ")]
    assert row[1:4] == [f"{value:.4f}" for value in (training.min(), training.mean(), training.max())]
    for expected in (
        "round  2  2 clients  RMSE",
        "WMAPE",
        "Network gain",
        "headers are left out",
        "scored for 4 of 4 clients",
        f"Federation (personal) has a mean RMSE of {error:.4f} kW",
    ):
        assert expected in printed


def test_no_report_is_written_if_it_is_declined(run):
    assert not list(run.glob("report*"))


def test_the_folder_adds_up(run, fleet):
    summary, traffic = summary_of(run), pd.read_csv(run / "traffic.csv")
    rounds = [json.loads(line) for line in (run / "rounds.jsonl").read_text().splitlines()]
    assert (summary["format"], summary["status"]) == (2, "complete")
    assert summary["model_sha256"] == sha256(np.load(run / "model.npy").tobytes())
    assert summary["bytes"]["total"] == traffic.bytes_up.sum() + traffic.bytes_down.sum()
    assert summary["bytes_by_kind"]["update"] == 2 * 2 * 4 * summary["weights"]
    assert summary["bytes_by_kind"]["plan"] == 4 * (run / "plan.xz").stat().st_size
    assert [line["bytes_up"] for line in rounds] == traffic.groupby("round").bytes_up.sum()[[1, 2]].tolist()
    uploads = sum(path.stat().st_size for path in fleet.glob("*/readings.csv"))
    assert summary["network_gain"]["csv"] == pytest.approx(1 - summary["bytes"]["total"] / uploads)
    validation = pd.read_csv(run / "validation.csv").set_index(["client", "method"])
    assert rounds[-1]["rmse"] == pytest.approx(validation.rmse["home-4", "global"])


def test_metrics_agree_with_utilsforecast(run):
    forecasts = pd.concat(pd.read_csv(run / "clients" / name / "forecasts.csv") for name in NAMES)
    assert list(forecasts) == ["unique_id", "ds", "cutoff", "y", *METHODS]
    assert forecasts.y[forecasts.unique_id == "home-1"].tolist() == daily_load(0)[576:].tolist()
    ours = pd.read_csv(run / "metrics.csv")
    for metric, loss, factor in [
        ("rmse", losses.rmse, 1),
        ("mae", losses.mae, 1),
        ("mape", losses.mape, 100),
        ("wmape", losses.nd, 100),
    ]:
        theirs = loss(forecasts.drop(columns="cutoff"), METHODS).set_index("unique_id")
        table = ours.pivot(index="client", columns="method", values=metric)[METHODS]
        np.testing.assert_allclose(table, factor * theirs, rtol=1e-5)


def test_every_client_personalizes(run):
    models = [np.load(path).tobytes() for path in [run / "model.npy", *run.glob("clients/*/personal.npy")]]
    assert len(set(models)) == 1 + len(NAMES)


def test_real_http_gives_the_same_bits(run, fleet, tmp_path):
    assert hash_of(fleet, tmp_path / "run", "--backend", "process") == summary_of(run)["model_sha256"]
    for name in "metrics.csv", "clients/home-4/forecasts.csv":
        assert (tmp_path / "run" / name).read_text() == (run / name).read_text()
    assert "round  2" in (tmp_path / "run" / "logs" / "server.log").read_text()


@pytest.mark.slow
def test_a_runs_own_settings_repeat_it_on_any_number_of_workers(run, tmp_path):
    fedload("run", run / "experiment.toml", "--workers", 1, "--out", tmp_path / "again")
    assert summary_of(tmp_path / "again")["model_sha256"] == summary_of(run)["model_sha256"]


@pytest.mark.slow
def test_another_seed_gives_another_model(run, fleet, tmp_path):
    assert hash_of(fleet, tmp_path / "run", "--seed", 1) != summary_of(run)["model_sha256"]


def test_the_test_period_has_no_say_in_any_model(run, tmp_path):
    def change_from(first):
        return lambda name, power: np.where(np.arange(720) >= first, 3 * power + 1, power)

    changed = write_fleet(tmp_path / "test", change=change_from(576))
    assert hash_of(changed, tmp_path / "a") == summary_of(run)["model_sha256"]
    for name in "validation.csv", "clients/home-1/personal.npy":
        assert (tmp_path / "a" / name).read_bytes() == (run / name).read_bytes()
    assert (tmp_path / "a" / "metrics.csv").read_text() != (run / "metrics.csv").read_text()
    # The last training reading does have one.
    assert (
        hash_of(write_fleet(tmp_path / "train", change=change_from(503)), tmp_path / "b")
        != summary_of(run)["model_sha256"]
    )


@pytest.mark.slow
def test_the_tensorflow_runtime_learns_the_same(run, fleet, tmp_path):
    hash_of(fleet, tmp_path / "run", "--set", "runtime=tensorflow", "--workers", 1)
    np.testing.assert_allclose(np.load(tmp_path / "run" / "model.npy"), np.load(run / "model.npy"), atol=1e-5)


def test_awkward_clients_take_part_as_far_as_they_can(tmp_path):
    data = write_fleet(tmp_path / "data", ["<b>&=1+1", "=cmd", "z"])
    write_readings(data / "ends early", make_readings(daily_load(5)[:400]))
    write_readings(data / "idle", make_readings(np.zeros(720)))
    write_readings(data / "late", make_readings(daily_load(6)[:100], start=START + 620 * HOUR))
    printed = fedload(*tiny_arguments(data, tmp_path / "run"))
    assert "Too little data for the test period: ends early" in printed
    metrics = pd.read_csv(tmp_path / "run" / "metrics.csv")
    assert set(metrics.client) == {"<b>&=1+1", "'=cmd", "idle", "z"}
    assert metrics[metrics.client == "idle"].wmape.isna().all()


@pytest.mark.slow
def test_logs(run):
    assert [line[:8] for line in fedload("logs", run, "--follow").splitlines()] == ["round  1", "round  2"]
    assert "trained on 498 samples" in fedload("logs", run, "--round", 2)
    assert fedload("logs", run, "--client", "home-4").count("validation RMSE") == 2
    assert "no round 3" in refusal("logs", run, "--round", 3)
    assert "no client" in refusal("logs", run, "--client", "nobody")
    assert "not a run folder" in refusal("logs", run.parent)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "training.epoch=2"], "Did you mean training.epochs?"),
        (["--scenario", "5"], "no scenario 5"),
        (["--backend", "cloud"], "no back end 'cloud'"),
        (["--set", "training.clients_per_round=4"], "only 3 of the 4 are training clients"),
        (["--set", "model.lookback=600", "--set", "runtime=tensorflow"], "Too little data"),
        (["--token", "operator.token"], "--token is for a pilot"),
        (["--ca", "server.pem"], "--ca is for a pilot"),
        (["--data", "nowhere"], "nowhere"),
        (["--backend", "docker", "--set", "runtime=tensorflow"], "hold no TensorFlow"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(fleet, tmp_path, arguments, message):
    [line] = refusal(*tiny_arguments(fleet, tmp_path / "run", *arguments)).splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_overwritten(run, fleet):
    before = (run / "summary.json").read_bytes()
    assert "holds another run" in refusal(*tiny_arguments(fleet, run, "--seed", 1))
    assert (run / "summary.json").read_bytes() == before
    assert "inside the data set" in refusal(*tiny_arguments(fleet, fleet / "run"))
