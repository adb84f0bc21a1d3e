"""Naive errors on real homes, against values worked out apart from fedload."""

import numpy as np
import pytest

from fedload.client.handlers.describe import describe
from fedload.client.identity import ClientData
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.gain import compressed_size
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.experiment.loading import load_experiment
from fedload.federation.opening import agree_on_layout
from fedload.series.windows import Windows
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.writing import import_files
from fedload_lab.runs.dataset import DataSet


def homes_in(data):
    return {name: ClientData.read(folder) for name, folder in DataSet.open(data).folders.items()}


def naive_errors(homes):
    layout = agree_on_layout(load_experiment("paper"), {name: describe(home) for name, home in homes.items()})
    errors = []
    for home in homes.values():
        windows = Windows(home.readings, layout)
        scores = Forecasts.beside_naive(windows, "test", {}, NAIVE_FORECASTS).metrics()
        errors.append([metrics["rmse"] for metrics in scores.values()])
    return np.mean(errors, axis=0).round(4).tolist()


def test_fontana():
    homes = homes_in("bundled:fontana")
    assert list(homes) == [f"house-{number:02}" for number in range(1, 18)]
    assert naive_errors(homes) == [0.8908, 1.0228, 0.8516]


def test_london(real_data, tmp_path):
    import_files([real_data / "london" / "homes-25.csv.gz"], tmp_path / "london", ImportOptions(unit="kWh"))
    homes = homes_in(str(tmp_path / "london"))
    assert naive_errors(homes) == [0.3453, 0.4250, 0.3304]
    assert sum(compressed_size(home.readings, []) for home in homes.values()) == pytest.approx(
        311_000, rel=0.01
    )
