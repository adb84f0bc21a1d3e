import lzma

import numpy as np
import pytest

from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.gain import compressed_size, network_gain
from fedload.evaluation.metrics import measure, measure_band, rounded
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings


def test_metrics_by_hand():
    metrics = measure(np.array([0.0, 2, 4]), np.array([1.0, 1, 6]))
    expected = {
        "rmse": 2**0.5,
        "mae": 4 / 3,
        "wmape": 400 / 6,
        "mape": 50,
        "nrmse": 2**0.5 / 2,
        "r2": 0.25,
        "bias": 2 / 3,
    }
    assert metrics == pytest.approx(metrics | expected | {"points": 3, "zero_actuals": 1})


def test_nrmse_is_a_share_of_the_capacity_where_there_is_one():
    assert measure(np.array([1.0]), np.array([3.0]), capacity=10)["nrmse"] == 0.2


def test_an_undefined_metric_is_left_out():
    assert not {"wmape", "mape", "nrmse", "r2"} & set(rounded(measure(np.zeros(3), np.ones(3))))


def test_all_methods_are_scored_on_the_same_points():
    windows = Windows(make_readings([0, 1, 2, np.nan, 4]), make_layout(0, 2, 2, 5))
    methods = {"a": np.reshape([9.0, 9, 5], (3, 1, 1)), "b": np.reshape([np.nan, 9, 7], (3, 1, 1))}
    forecasts = Forecasts(windows, np.array([2, 3, 4]), methods)
    assert {name: found["rmse"] for name, found in forecasts.metrics().items()} == {"a": 1, "b": 3}
    assert forecasts.as_csv("=1+1").decode().splitlines() == [
        "unique_id,ds,cutoff,y,a,b",
        "'=1+1,2024-01-01T04:00:00Z,2024-01-01T03:00:00Z,4,5,7",
    ]


@pytest.mark.parametrize(
    ("centralized", "expected"),
    [
        (1000, (0.6, 0.9, 10, True)),  # 100 + 9 x 100 only reaches it
        (400, (0.0, 0.75, 4, True)),
        (250, (-0.6, 0.6, 2, False)),
        (50, (-7.0, -1.0, 1, False)),
    ],
)
def test_network_gain_by_hand(centralized, expected):
    assert network_gain(centralized, total=400, rounds=[100, 100, 100]) == pytest.approx(expected)


def test_the_compressed_upload_is_plain_xz_of_the_columns_in_use():
    power, oven = daily_load(0, 8760), daily_load(1, 8760)
    text = "".join(f"{value:.3f}\n" for value in [*power, *oven]).encode()
    readings = make_readings(power, oven=oven, unused=daily_load(2, 8760))
    assert compressed_size(readings, ["absent", "oven"]) == pytest.approx(len(lzma.compress(text)), rel=0.002)


def test_a_band_by_hand():
    band = measure_band(np.array([0.0, 1, 2, 5]), low=np.ones(4), high=np.full(4, 3.0))
    assert band == pytest.approx(
        {"pinball": (0.9 + 0 + 0.1 + 0.4 + 0.3 + 0.2 + 0.1 + 1.8) / 8, "coverage": 50}
    )


def test_peaks_are_those_of_whole_local_days_and_skill_is_against_the_best_naive():
    actual, forecast = np.ones(72), np.ones(72)
    actual[[5, 30, 60]], forecast[[20, 33, 59]] = (
        (9, 5, 3),
        (2, 4, 6),
    )  # the local days start at 14, 38 and 62
    windows = Windows(make_readings(actual, timezone="UTC+10:00"), make_layout(0, 0, 0, 72))
    methods = {"mine": forecast, "last_value": actual + 4, "week_mean": actual + 2}
    found = Forecasts(
        windows, np.arange(72), {name: values[:, None, None] for name, values in methods.items()}
    ).metrics()
    assert (found["mine"]["peak_error"], found["mine"]["peak_hours"]) == ((1 + 3) / 2, (3 + 1) / 2)
    assert [found[name]["skill"] for name in methods] == pytest.approx([1 - found["mine"]["rmse"] / 2, -1, 0])
