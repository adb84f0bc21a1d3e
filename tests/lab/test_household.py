"""The household and day-ahead presets from a run to a forecast, on made-up homes with weather."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from ai_edge_litert.interpreter import Interpreter
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error

from fedload.client.forecaster import Feeding
from fedload.client.learner import decode
from fedload.errors import FedloadError
from fedload.series.readings import read_readings, write_readings
from tests.support.commands import CHECKOUT, fedload, refusal
from tests.support.fleets import NAMES, daily_load, make_readings
from tests.support.heated_homes import HOURS, changed_from, write_homes
from tests.support.runs import run_unreported

TEST_START = 960
CUTOFF = 1055  # a local midnight in the test period
QUICK = {"training.rounds": 8, "training.learning_rate": 0.02, "personalization.epochs": [2]}
NAIVE = {"baselines": ["week_mean"]}
TRAINED = ["global", "personal", "adaptive", "local", "pooled"]


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return write_homes(tmp_path_factory.mktemp("homes"))


@pytest.fixture(scope="module")
def run(homes, tmp_path_factory):
    return run_unreported(
        "day-ahead", data=homes, settings=QUICK, out=tmp_path_factory.mktemp("runs") / "first"
    )


def run_again(data, out, **settings):
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return run_unreported("day-ahead", data=data, settings=QUICK | NAIVE | changes, out=out)


def issued_at_cutoff(run, client):
    forecasts = run.forecasts
    return forecasts[
        (forecasts.unique_id == client) & (forecasts.cutoff == pd.Timestamp("2024-02-13 22:00Z"))
    ]


@pytest.fixture(scope="module")
def latest(homes, tmp_path_factory):
    """home-4's file as it stood at the cutoff: no later load, but the weather forecast."""
    table = pd.read_csv(homes / "home-4" / "readings.csv")[: CUTOFF + 24]
    table.loc[CUTOFF:, "power"] = np.nan
    folder = tmp_path_factory.mktemp("latest")
    table.to_csv(folder / "readings.csv", index=False)
    (folder / "meter.json").write_text((homes / "home-4" / "meter.json").read_text())
    return folder


def test_every_model_learns_the_weather_and_is_scored_on_the_same_points(run):
    metrics = run.metrics
    errors = metrics.groupby("method").rmse.mean()
    assert (errors[[*TRAINED, "pooled_trees"]] < 0.85 * errors["week_mean"]).all()
    assert (metrics.groupby("client").points.nunique() == 1).all()
    assert not run.forecasts.isna().any().any()
    for method in TRAINED:
        assert run.forecasts.eval(f"`{method}-lo-80` <= `{method}` <= `{method}-hi-80`").all()
    validation = run.validation.pivot(index="client", columns="method", values="rmse")
    assert (validation["personal"] <= validation["global"]).all()


def test_the_tables_agree_with_the_forecasts(run):
    forecasts = run.forecasts
    for method in "personal", "pooled":
        own = forecasts.query("unique_id == 'home-3'")
        row = run.metrics.set_index(["client", "method"]).loc["home-3", method]
        pinball = [
            mean_pinball_loss(own.y, own[f"{method}-{end}-80"], alpha=level)
            for end, level in (("lo", 0.1), ("hi", 0.9))
        ]
        assert (row.rmse, row.pinball) == pytest.approx(
            (root_mean_squared_error(own.y, own[method]), np.mean(pinball)), rel=1e-5
        )

        summed = forecasts.groupby("ds")[["y", method]].sum()
        feeder = run.table("feeder").set_index("method").rmse[method]
        assert feeder == pytest.approx(root_mean_squared_error(summed.y, summed[method]), rel=1e-5)

        evening = forecasts[
            (forecasts.unique_id == "home-4") & (forecasts.ds.dt.hour == 17)
        ]  # the day's 19th hour
        by_lead = run.table("leads").set_index(["role", "method", "lead"]).rmse
        assert by_lead["test", method, 19] == pytest.approx(
            root_mean_squared_error(evening.y, evening[method])
        )


def test_readings_after_a_cutoff_do_not_change_the_forecast_issued_at_it(run, tmp_path):
    changed = write_homes(tmp_path / "homes", changed_from(CUTOFF))
    again = run_unreported("day-ahead", data=changed, settings=QUICK, out=tmp_path / "run")
    for client in NAMES:
        before, after = issued_at_cutoff(run, client), issued_at_cutoff(again, client)
        assert len(before) == 24
        assert (before.y != after.y).all()
        pd.testing.assert_frame_equal(before.drop(columns="y"), after.drop(columns="y"), check_exact=True)


def test_forecast_reproduces_the_runs_own_rows(run, homes, latest, tmp_path):
    expected = issued_at_cutoff(run, "home-4")
    arguments = "forecast", run.folder.path, "--client", "home-4", "--readings"
    printed = pd.read_csv(io.StringIO(fedload(*arguments, latest / "readings.csv")), parse_dates=["time"])
    assert (printed.time.tolist(), set(printed.unit)) == (expected.ds.tolist(), {"kW"})
    np.testing.assert_allclose(printed.filter(like="forecast"), expected.filter(like="adaptive"), rtol=1e-6)

    table = pd.read_csv(latest / "readings.csv")
    table.loc[CUTOFF - 1, "power"] = np.nan  # the day's last reading is late, and tomorrow is still next
    table.to_csv(tmp_path / "late.csv", index=False)
    assert fedload(*arguments, tmp_path / "late.csv").splitlines()[1].startswith("2024-02-13T23:00")
    table[: CUTOFF + 5].to_csv(tmp_path / "short.csv", index=False, sep=";", decimal=",")
    assert "needs 'heat' in advance" in refusal(*arguments, tmp_path / "short.csv")
    assert "and not home-4" in refusal(*arguments, homes / "home-1")


@pytest.mark.slow
def test_the_exported_files_reproduce_them_too(run, latest, tmp_path):
    fedload("export", run.folder.path, "--client", "home-4", "--out", tmp_path / "export")
    _, encoded = Feeding.read(tmp_path / "export" / "feeding" / "home-4.json").next_inputs(
        read_readings(latest)
    )
    assert json.loads((tmp_path / "export" / "model.json").read_text())["input_shape"] == [
        *encoded.inputs.shape
    ]

    lite = Interpreter(str(tmp_path / "export" / "predictor.tflite"))
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], encoded.inputs)
    lite.invoke()
    np.save(tmp_path / "inputs.npy", encoded.inputs)
    script = "import keras, numpy; model = keras.saving.load_model('export/model.keras')"
    script += "; numpy.save('outputs', model(numpy.load('inputs.npy')))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    for outputs in lite.get_tensor(lite.get_output_details()[0]["index"]), np.load(tmp_path / "outputs.npy"):
        np.testing.assert_allclose(
            decode(outputs, encoded)[0], issued_at_cutoff(run, "home-4").filter(like="personal"), atol=1e-5
        )
    assert "not empty" in refusal("export", run.folder.path, "--out", tmp_path / "export")


def test_a_cold_start_forgets_what_the_testing_client_read_before(homes, tmp_path):
    def older(name, power):
        return np.where((np.arange(HOURS) < TEST_START - 14 * 24) & (name == "home-4"), 50.0, power)

    settings = {"data__test_history": "14d", "baselines": ["week_mean", "local"]}
    first = run_again(homes, tmp_path / "first", **settings)
    second = run_again(write_homes(tmp_path / "homes", older), tmp_path / "second", **settings)
    pd.testing.assert_frame_equal(first.forecasts, second.forecasts, check_exact=True)
    assert first.validation.query("client == 'home-4'").points.max() == 3 * 24
    assert first.table("days").day.min() == 15


def test_a_new_meter_is_scored_from_its_first_days(homes, tmp_path):
    run = run_again(
        homes, tmp_path / "run", data__test_history=0, baselines=["last_value", "week_mean", "local"]
    )
    by_day = run.table("days").pivot(index="day", columns="method", values="rmse")
    assert by_day.index.tolist() == list(range(1, 11))
    own = run.forecasts.query("unique_id == 'home-4'")
    third = own[(own.ds >= "2024-02-12 00:00Z") & (own.ds < "2024-02-13 00:00Z")]
    for method in "adaptive", "local":
        assert by_day[method][3] == pytest.approx(root_mean_squared_error(third.y, third[method]), rel=1e-5)
    assert by_day["local"][8:].mean() < 0.8 * by_day["last_value"][8:].mean()


def test_a_run_starts_from_another_runs_model(run, homes, tmp_path):
    barely = {
        "model__start_from": str(run.folder.path),
        "training__rounds": 1,
        "training__learning_rate": 1e-9,
    }
    again = run_again(homes, tmp_path / "again", **barely)
    assert again.rounds.rmse[0] == pytest.approx(run.rounds.rmse.iloc[-1], rel=1e-5)
    assert again.rounds.rmse[0] < 0.98 * run.rounds.rmse[0]


def test_a_model_with_other_inputs_or_that_has_seen_too_much_is_no_start(run, homes, fleet, tmp_path):
    for overlap in {"data__test_clients": ["home-1"]}, {"data__split": [0.5, 0.1, 0.4]}:
        with pytest.raises(FedloadError, match=r"trained on readings of home-1.* holds out"):
            run_again(homes, tmp_path / "run", model__start_from=str(run.folder.path), **overlap)
    with pytest.raises(FedloadError, match=r"takes other inputs.*heat"):
        run_unreported(
            data=fleet,
            settings={"model.start_from": run.folder.path, "model.name": "linear"},
            out=tmp_path / "run",
        )


def test_private_layers_stay_home(homes, tmp_path):
    private = {"personalization.private_layers": ["skip"], "training.rounds": 4, "codecs.updates": []}
    calm = run_unreported("day-ahead", data=homes, settings=QUICK | NAIVE | private, out=tmp_path / "calm")
    skip = calm.folder.plan().recipe.layers[-1]
    assert skip.name == "skip"
    assert calm.summary["bytes_by_kind"]["update"] == 4 * 3 * 4 * (calm.summary["weights"] - skip.size)
    assert not np.load(tmp_path / "calm" / "model.npy")[skip.start :].any()
    assert np.load(tmp_path / "calm" / "clients" / "home-1" / "personal.npy")[skip.start :].any()


def test_the_next_hour_at_a_finer_step(tmp_path):
    for seed, name in enumerate(NAMES):
        write_readings(
            tmp_path / "homes" / name, make_readings(daily_load(seed, 240).repeat(4), step="15min")
        )
    run = run_unreported(
        data=tmp_path / "homes",
        settings={"model.name": "linear", "training.rounds": 3, "baselines": ["last_value"]},
        out=tmp_path / "run",
    )
    by_lead = run.table("leads").query("role == 'test'").pivot(index="lead", columns="method", values="rmse")
    assert by_lead.index.tolist() == [1, 2, 3, 4]
    assert by_lead.personal[4] < by_lead.last_value[4]


@pytest.mark.slow
def test_the_python_example(fleet, tmp_path):
    example = [sys.executable, CHECKOUT / "examples" / "from_python.py", fleet]
    printed = subprocess.run(example, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.split()[:6] == ["method", "adaptive", "global", "local", "personal", "week_mean"]


@pytest.mark.slow
def test_the_example_of_a_users_own_model(fleet, tmp_path):
    first = run_unreported(CHECKOUT / "examples" / "own_model.toml", data=fleet, out=tmp_path / "first")
    assert first.summary["weights"] == 3 * 8 + 8 + 22 * 8 + 1
    assert first.rounds.rmse.iloc[-1] < first.rounds.rmse[0]
    again = run_unreported(tmp_path / "first" / "experiment.toml", backend="process", out=tmp_path / "again")
    assert again.summary["model_sha256"] == first.summary["model_sha256"]
