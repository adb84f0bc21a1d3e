"""The Python API with DataFrames and objects, and the examples that use it."""

import shutil
import subprocess
import sys
import threading

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from fedload.basics import Document
from fedload.errors import FedloadError
from fedload.federation.rules.base import Rule
from fedload_lab import api
from tests.support.commands import CHECKOUT, fedload
from tests.support.fleets import NAMES, daily_load
from tests.support.runs import run_unreported

QUICK = {"baselines": [], "model.lookback": "7d", "training.rounds": 2, "training.epochs": 1}
TIMES = pd.date_range("2024-01-01", periods=720, freq="h", tz="UTC")
WIDE = pd.DataFrame({name: daily_load(seed) for seed, name in enumerate(NAMES)}, TIMES)
LONG = WIDE.rename_axis(index="ds", columns="unique_id").stack().rename("y")


def imports_a_helper(client):
    import helper_module

    return helper_module


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "helper_module.py").touch()
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture(scope="module")
def usual(fleet, tmp_path_factory):
    return run_unreported("frugal", data=fleet, settings=QUICK, out=tmp_path_factory.mktemp("usual"))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (WIDE, {"unit": "kW"}),
        (1000 * WIDE.tz_localize(None).to_period(), {"unit": "W", "timezone": "UTC"}),
        (LONG.reset_index().sample(frac=1, random_state=0), {"unit": "kW"}),
        (LONG.rename_axis([None, None]), {"unit": "kW"}),
    ],
)
def test_a_dataframe_gives_what_its_data_set_gives(usual, frame, options):
    results = run_unreported("frugal", data=frame, settings=QUICK, **options)
    assert results.summary["model_sha256"] == usual.summary["model_sha256"]


@pytest.mark.slow
def test_objects_and_a_callback(usual, fleet):
    class Settings(Document):
        step: float = 0.0

    rule, seen = (
        Rule(lambda round, settings: (round.model + settings.step * round.mean_change(), {}), Settings),
        [],
    )
    results = run_unreported(
        "frugal", data=fleet, rule=rule, settings=QUICK | {"aggregation.own.step": 1}, on_round=seen.append
    )
    assert seen == results.folder.rounds()
    assert results.summary["model_sha256"] == usual.summary["model_sha256"]
    fedload("run", results.folder.experiment_file, "--out", "again", "--no-report")
    assert api.load("again").summary["model_sha256"] == usual.summary["model_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
def test_a_model_function(fleet, backend):
    def build(spec):
        import keras

        return keras.Sequential(
            [keras.Input(spec.input_shape), keras.layers.Flatten(), keras.layers.Dense(1)]
        )

    results = run_unreported(
        "frugal", data=fleet, model=build, settings=QUICK | {"model.lookback": 5}, backend=backend
    )
    assert len(results.folder.weights()) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": WIDE}, "unit="),
        ({"data": WIDE.to_numpy()}, "a path or a DataFrame"),
        ({"data": WIDE.set_axis(["office", "school", "shop", "farm"], axis=1), "unit": "kW"}, "wide=True"),
        ({"trainer": imports_a_helper}, "imports your module helper_module"),
        ({"unit": "kW"}, "A data set has its own"),
        ({"trainer": lambda client, lock=threading.Lock(): None}, "cannot be sent to other processes"),  # noqa: B008
        ({"trainer": print, "backend": "docker"}, "file.py:name"),
    ],
)
def test_what_cannot_work_says_why(arguments, message):
    with pytest.raises(FedloadError, match=message):
        api.run("frugal", **arguments)


@pytest.mark.slow
def test_the_example_notebook(tmp_path):
    shutil.copy(CHECKOUT / "examples/homes.csv", tmp_path)
    notebook = nbformat.read(CHECKOUT / "examples/notebook.ipynb", 4)
    NotebookClient(notebook, timeout=120).execute()
    _, (*printed, run), [*_, sweep], [latex] = (
        cell.outputs for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "round  4" in "".join(each.text for each in printed)
    assert all(part in run.data["text/html"] for part in ("week_mean", "<table", "<img"))
    assert "By loss" in sweep.data["text/html"]
    assert r"$\pm$" in latex.text
    [folder] = tmp_path.glob("runs/sweep-*")
    assert list(api.load(folder).runs) == [(name, seed) for name in ("FedAvg", "By loss") for seed in (0, 1)]


@pytest.mark.slow
def test_the_tensorboard_example(tmp_path):
    subprocess.run(
        [sys.executable, CHECKOUT / "examples/to_tensorboard.py", "board"], check=True, capture_output=True
    )
    [event] = EventAccumulator("board").Reload().Tensors("validation RMSE")
    [run] = tmp_path.glob("runs/frugal-*")
    assert (event.step, make_ndarray(event.tensor_proto)) == (
        1,
        pytest.approx(api.load(run).rounds["rmse"][0]),
    )
