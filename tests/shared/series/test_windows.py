import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.basics import PERIODS
from fedload.evaluation.naive import NAIVE_FORECASTS, last_value, previous_day, week_mean
from fedload.series.encoders import ENCODERS
from fedload.series.gaps import fill_forward
from fedload.series.windows import Windows
from tests.support.fleets import HOUR, START, daily_load, make_layout, make_readings

GAP = np.nan
AUTUMN = START + 280 * 24 * HOUR  # Berlin's clocks go back 481 hours later


def test_only_the_start_of_a_gap_is_filled():
    filled = fill_forward(np.array([GAP, 1, GAP, GAP, GAP, 5]), max_gap=2)
    np.testing.assert_array_equal(filled, [GAP, 1, 1, 1, GAP, 5])


def test_inputs_look_back_over_a_boundary_and_targets_stay_inside():
    windows = Windows(make_readings(range(12)), make_layout(0, 6, 9, 12, horizon=2))
    assert [windows.origins(period).tolist() for period in PERIODS] == [[2, 3, 4], [6, 7], [9, 10]]


def test_a_filled_reading_is_an_input_and_never_a_target():
    windows = Windows(make_readings([0, 2, GAP, 4, GAP, GAP, 1, 1, 1]), make_layout(0, 9, 9, 9, max_gap=1))
    assert windows.origins("train").tolist() == [3, 8]
    assert windows.encoder.encode(np.array([3])).inputs.ravel().tolist() == [0.5, 0.5]


def test_scaling_comes_from_the_training_period():
    windows = Windows(make_readings([1, 3, 5, 9, 101, 7]), make_layout(0, 3, 5, 6))
    inputs, offset, scale, _ = windows.encoder.encode(np.array([5]))
    assert (inputs.ravel().tolist(), offset.item(), scale.item()) == ([2, 25], 1, 4)


def test_an_absent_circuit_is_zero():
    readings = make_readings([0, 1, 2, 3], oven=[0, 4, 2, 0], pool=[GAP] * 4)
    windows = Windows(readings, make_layout(0, 3, 4, 4, columns=("car", "oven", "pool")))
    assert windows.encoder.encode(np.array([3])).inputs[0].tolist() == [[0.5, 0, 1, 0], [1, 0, 0.5, 0]]


def test_a_client_with_too_few_samples_sits_the_period_out():
    windows = Windows(make_readings(range(12)), make_layout(0, 6, 9, 12, min_samples=4))
    assert [len(windows.origins(period)) for period in PERIODS] == [4, 0, 0]


def test_naive_forecasts_by_hand():
    power = np.arange(300.0)
    power[200 - 48] = GAP
    windows = Windows(make_readings(power), make_layout(0, 100, 200, 300, horizon=26))
    origin = np.array([200])
    assert last_value(windows, origin)[0, [0, 25]].tolist() == [199, 199]
    assert previous_day(windows, origin)[0, [0, 23, 24]].tolist() == [176, 199, 176]
    assert week_mean(windows, origin)[0, :2].tolist() == [(176 + 128 + 104 + 80 + 56 + 32) / 6, 105]


@pytest.mark.parametrize("encoder", sorted(set(ENCODERS) - {"weather"}))  # which takes what is known ahead
@given(
    origin=st.integers(400, 600) | st.integers(470, 510),
    horizon=st.integers(1, 30),
    gaps=st.lists(st.integers(0, 719), max_size=60),
)
def test_nothing_from_the_origin_on_reaches_a_forecast(encoder, origin, horizon, gaps):
    power, oven = daily_load(0), daily_load(1)
    power[gaps] = GAP
    layout = make_layout(
        0,
        400,
        500,
        720,
        encoder=encoder,
        lookback=72,
        horizon=horizon,
        max_gap=3,
        outliers=1.5,
        columns=("oven",),
    )
    layout = layout.model_copy(
        update={"boundaries": tuple(time - START + AUTUMN for time in layout.boundaries)}
    )
    origins = np.array([origin])

    def seen(power, oven):
        windows = Windows(make_readings(power, AUTUMN, timezone="Europe/Berlin", oven=oven), layout)
        naive = [forecast(windows, origins) for forecast in NAIVE_FORECASTS.values()]
        return [windows.encoder.can_encode(origins), *windows.encoder.encode(origins), *naive]

    future = np.arange(720) >= origin
    np.testing.assert_equal(seen(np.where(future, 99, power), np.where(future, GAP, oven)), seen(power, oven))


def test_a_day_ahead_is_issued_at_local_midnight_through_a_clock_change():
    readings = make_readings(daily_load(0), AUTUMN, timezone="Europe/Berlin")
    layout = make_layout(*(280 * 24 + hour for hour in (0, 440, 560, 720)), at_midnight=True, horizon=24)
    assert Windows(readings, layout).origins("validation").tolist() == [454, 478, 503, 527]


def test_a_testing_client_with_a_short_history_has_nothing_older():
    layout = make_layout(0, 400, 600, 720, test_history=96)
    assert layout.for_role("train") == layout
    windows = Windows(make_readings(daily_load(0)), layout.for_role("test"))
    assert np.isnan(windows.readings.power).sum() == 504
    spans = [windows.origins(period)[[0, -1]].tolist() for period in PERIODS]
    assert spans == [[506, 575], [576, 599], [600, 719]]
