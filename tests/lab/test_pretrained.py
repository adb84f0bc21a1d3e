"""The `pretrained` baseline. The slow tests download a real model of 35 MB."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload.series.windows import Windows
from fedload_lab import api
from fedload_lab.baselines.chronos_model import mean_and_band
from fedload_lab.baselines.pretrained import forecast_client
from tests.support.commands import fedload, refusal
from tests.support.fleets import make_layout, make_readings
from tests.support.heated_homes import changed_from, write_homes
from tests.support.runs import run_unreported

MODEL, ORIGIN = "amazon/chronos-bolt-tiny", 1041  # That step starts at 10:00 in Berlin.
SETTINGS = [
    "model.name=linear",
    "model.lookback=14d",
    "training.rounds=1",
    'baselines=["week_mean","pretrained"]',
]


def arguments(homes, out, model):
    settings = [f"--set={each}" for each in [*SETTINGS, f"pretrained.model={model}"]]
    return "run", "gate-closure", "--data", homes, "--out", out, "--no-report", *settings


def in_python(script, *more):
    """PyTorch stays out of the tests' own process."""
    script = f"import sys, numpy, torch, chronos; {script}"
    subprocess.run([sys.executable, "-c", script, *map(str, more)], check=True)


def test_without_the_extra_it_names_the_command(fleet, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(FedloadError, match=r'pip install "\.\[pretrained\]"'):
        run_unreported("frugal", data=fleet, settings={"baselines": ["pretrained"]}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_forecast_is_the_mean_of_the_quantile_function():
    # The tails give 0.1 * (1 + 7), and the two halves between them 0.4 * (1.5 + 4.5).
    assert mean_and_band(np.array([2.0, 1, 7]), [0.1, 0.5, 0.9]).tolist() == pytest.approx([3.2, 1, 7])


def test_the_model_sees_the_past_and_only_the_weather_that_is_known_ahead():
    steps, seen = np.arange(200.0), []
    readings = make_readings(steps, forecast=steps + 0.5, measured=-steps)
    columns = {"columns": ("forecast", "measured"), "known_ahead": ("forecast",)}
    layout = make_layout(
        0, 50, 100, 200, lookback=48, horizon=25, issue=36_000, keep_implausible=True, **columns
    )

    def count_on(contexts, length):
        seen.extend(contexts)
        return np.array([each.readings[-1] + 1 + np.arange(length) for each in contexts])[..., None].repeat(
            3, -1
        )

    forecasts = forecast_client(count_on, Windows(readings, layout), np.array([106]))
    assert forecasts[0, :24, 0].tolist() == list(range(120, 144))
    assert seen[0].readings.tolist() == list(range(106))
    assert {name: values[-1] for name, values in seen[0].columns.items()} == {
        "forecast": 105.5,
        "measured": -105,
    }
    assert {name: values[[0, -1]].tolist() for name, values in seen[0].ahead.items()} == {
        "forecast": [106.5, 144.5]
    }


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    printed = fedload(*arguments(write_homes(folder / "homes"), folder / "run", MODEL))
    return api.load(folder / "run"), " ".join(printed.split())


def at_origin(run):
    return run.forecasts[run.forecasts.cutoff == pd.Timestamp("2024-02-13 08:00Z")]


@pytest.mark.slow
def test_it_is_announced_scored_and_judged(first):
    run, printed = first
    assert printed.index("the pretrained baseline will take about") < printed.index("Verdict")
    assert "a pretrained model (pretrained, " in printed
    assert (run.metrics.groupby("client").points.nunique() == 1).all()
    means = run.metrics.groupby("method")[["rmse", "coverage"]].mean()
    assert means.rmse["pretrained"] < 1.2 * means.rmse["week_mean"]
    assert 60 < means.coverage["pretrained"] < 95


@pytest.mark.slow
def test_its_band_is_the_one_that_chronos_gives(first, tmp_path):
    run, _ = first
    power = pd.read_csv(run.folder.path.with_name("homes") / "home-1" / "readings.csv").power
    np.save(file := tmp_path / "values.npy", power[:ORIGIN].to_numpy("float32"))
    in_python(
        "model = chronos.BaseChronosPipeline.from_pretrained(sys.argv[1]); "
        "band, _ = model.predict_quantiles(torch.tensor(numpy.load(sys.argv[2])), 38, [0.1, 0.9]); "
        "numpy.save(sys.argv[2], band[0, 14:].numpy())",
        MODEL,
        file,
    )
    ours = at_origin(run).query("unique_id == 'home-1'").filter(like="pretrained-")
    np.testing.assert_allclose(ours, np.load(file), rtol=1e-4)


@pytest.mark.slow
def test_a_folder_serves_as_the_model_and_later_readings_change_nothing(first, tmp_path):
    save = "chronos.BaseChronosPipeline.from_pretrained(sys.argv[1]).inner_model.save_pretrained(sys.argv[2])"
    in_python(save, MODEL, tmp_path / "model")
    changed = write_homes(tmp_path / "homes", changed_from(ORIGIN))
    fedload(*arguments(changed, tmp_path / "run", tmp_path / "model"))
    before, after = at_origin(first[0]), at_origin(api.load(tmp_path / "run"))
    assert len(before) == 4 * 24
    assert (before.y != after.y).all()
    pd.testing.assert_frame_equal(before.drop(columns="y"), after.drop(columns="y"), check_exact=True)


@pytest.mark.slow
def test_a_folder_with_no_model_is_refused_before_the_run(fleet, tmp_path):
    assert "cannot be loaded as a Chronos model" in refusal(*arguments(fleet, tmp_path / "run", tmp_path))
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_sweeps_seeds_share_the_same_forecasts(first, tmp_path):
    run, _ = first
    _, *rest = arguments(run.folder.path.with_name("homes"), tmp_path / "sweep", MODEL)
    assert "The pretrained baseline comes first" in fedload("sweep", *rest, "--seeds", 2)
    for folder in (tmp_path / "sweep" / "runs").iterdir():
        np.testing.assert_array_equal(api.load(folder).forecasts.pretrained, run.forecasts.pretrained)
    assert not (tmp_path / "sweep" / "pretrained").exists()
