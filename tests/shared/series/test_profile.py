"""The features of the household model, against pandas and numbers worked by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.client.learner import decode
from fedload.series.calendar import country_of, local_times
from fedload.series.encoders.base import Encoded
from fedload.series.features import FEATURE_GROUPS
from fedload.series.trailing import trailing_max, trailing_mean, trailing_min
from fedload.series.windows import Windows
from tests.support.fleets import HOUR, START, daily_load, make_layout, make_readings


def windows_of(readings, **changes):
    return Windows(
        readings, make_layout(0, 400, 500, 720, **{"encoder": "profile", "lookback": 14 * 24} | changes)
    )


def features_at(origin, readings, **changes):
    """By lead time, as the model gets them; and the level that load is divided by."""
    windows = windows_of(readings, **changes)
    encoded = windows.encoder.encode(np.array([origin]))
    return pd.DataFrame(
        encoded.inputs[0], columns=windows.encoder.feature_names(windows.layout)
    ), encoded.scale.item()


@given(st.lists(st.none() | st.integers(-9, 9), min_size=1, max_size=40), st.integers(1, 50))
def test_trailing_summaries_are_pandas(values, steps):
    rolling = pd.Series([None, *values], dtype=float).rolling(steps, min_periods=1)
    for ours, theirs in (
        (trailing_mean, rolling.mean),
        (trailing_min, rolling.min),
        (trailing_max, rolling.max),
    ):
        np.testing.assert_allclose(ours(np.array(values, float), steps), theirs(), atol=1e-12)


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"])
def test_the_local_clock_is_pandas(zone):
    stamps = pd.date_range("2024-01-01", "2025-01-01", freq="30min", tz="UTC", unit="s")
    np.testing.assert_array_equal(
        local_times(stamps.asi8, zone), stamps.tz_convert(zone).tz_localize(None).asi8
    )


def test_features_by_hand():
    power = daily_load(0)
    power[500 - 48] = np.nan
    features, level = features_at(500, make_readings(power), horizon=3)
    load = (features + 1) * level
    assert level == pytest.approx(np.nanmean(power[500 - 168 : 500]), rel=1e-5)
    assert load.lag_2[2] == pytest.approx(power[498])
    assert load.day_7[2] == pytest.approx(power[502 - 168])
    assert load.later_day_1[0] == pytest.approx(power[501 - 24])
    assert load.max_24h[0] == pytest.approx(power[476:500].max())
    days = np.array([day for day in range(1, 15) if day != 2])
    assert load.usual[0] == pytest.approx(np.average(power[500 - 24 * days], weights=0.5 ** (days / 10)))
    assert load.percentile_50[0] == pytest.approx(np.median(power[500 - 24 * days]))
    assert load.day_2[0] == load.usual[0]  # stands in for the gap


def test_habits_follow_the_local_clock_when_it_changes():
    start = START + 70 * 24 * HOUR
    hours = (
        pd.date_range(pd.Timestamp(start, unit="s", tz="UTC"), periods=720, freq="h")
        .tz_convert("Europe/London")
        .hour
    )
    windows = windows_of(make_readings(1 + hours, start, timezone="Europe/London"), horizon=24)
    np.testing.assert_allclose(
        windows.encoder.encode(np.array([510])).offset[0], 1 + hours[510:534], rtol=1e-5
    )


@pytest.mark.parametrize("clock", ["UTC", "Europe/London"])
def test_either_clock_follows_what_the_home_followed_in_spring_from_the_first_night_in_autumn(clock):
    stamps = pd.date_range("2024-01-01", "2024-11-05", freq="h", tz="UTC")
    power = 0.2 + 5 * (stamps.tz_convert(clock).hour == 3)
    layout = make_layout(0, 5000, 6000, len(stamps), encoder="profile", lookback=84 * 24, horizon=24)
    readings = make_readings(power, timezone="Europe/London")
    origin = stamps.get_loc("2024-10-28 00:00Z")
    for features in ("habits", "either_clock"), ("habits",):
        windows = Windows(readings, layout.model_copy(update={"features": features}))
        peak = windows.encoder.encode(np.array([origin])).offset.argmax()
        assert peak == (4 if (clock, features) == ("UTC", ("habits",)) else 3)


def test_the_later_groups_of_features_by_hand():
    power = daily_load(0)
    features, level = features_at(500, make_readings(power), features=tuple(FEATURE_GROUPS))
    load, days = (features.iloc[0] + 1) * level, np.arange(1, 15)

    def usual(step):
        return np.average(power[step - 24 * days], weights=0.5 ** (days / 10))

    surprise = np.mean([power[step] - usual(step) for step in (497, 498, 499)])
    assert features.surprise_3h[0] == pytest.approx(surprise / level, rel=1e-4)
    assert load.around_day_1 == pytest.approx(power[474:479].mean())
    assert load.week_percentile_100 == pytest.approx(power[500 - 24 * days[:7]].max())
    deviations = np.abs(power[500 - 24 * days] - usual(500))
    assert load.deviation == pytest.approx(np.average(deviations, weights=0.5 ** (days / 10)), rel=1e-5)
    before = np.array([power[476 - 24 * day : 500 - 24 * day].mean() for day in days])
    covariance = np.cov(before, power[500 - 24 * days], aweights=0.5 ** (days / 30), ddof=0)
    slope = covariance[0, 1] / (covariance[0, 0] + 0.03 * level**2)
    assert features.slope_24h[0] == pytest.approx(slope, rel=1e-3)


def test_holidays_are_days_of_rest():
    assert [country_of(zone) for zone in ("America/Chicago", "UTC")] == ["US", None]
    readings = make_readings(daily_load(0))
    american = type(readings)(readings.meter.model_copy(update={"country": "US"}), START, readings.columns)
    monday = 14 * 24 + 12  # 15 January 2024 is Martin Luther King Jr. Day
    assert [features_at(monday, each)[0].is_rest_day[0] for each in (readings, american)] == [0, 1]
    assert features_at(monday - 24, readings)[0].is_rest_day[0] == 1


def test_homes_of_any_size_look_alike():
    small, large = (features_at(500, make_readings(daily_load(0) * factor))[0] for factor in (1, 1000))
    np.testing.assert_allclose(small, large, atol=1e-4)


@pytest.mark.parametrize("is_known_ahead", [False, True])
def test_only_a_column_known_ahead_is_read_at_the_target(is_known_ahead):
    def inputs(warming):
        temperature = daily_load(1) + warming * (np.arange(720) >= 500)
        readings = make_readings(daily_load(0), temperature=temperature)
        return features_at(
            500, readings, columns=("temperature",), known_ahead=("temperature",) * is_known_ahead
        )[0]

    changed = (inputs(0) != inputs(1)).any()
    assert list(changed.index[changed]) == ["temperature:ahead"] * is_known_ahead


@given(
    minutes=st.sampled_from([5, 15, 30, 60]),
    spells=st.lists(
        st.tuples(st.sampled_from([np.nan, 0, -2, 1e-4, 5000]), st.integers(1, 700)), min_size=1, max_size=6
    ),
    days_back=st.sampled_from([0.25, 1, 14]),
    horizon=st.sampled_from([1, 30]),
)
def test_any_step_gap_zero_or_negative_load_gives_finite_inputs(minutes, spells, days_back, horizon):
    power = np.concatenate([np.full(length, value) for value, length in spells])
    lookback = int(days_back * 1440 / minutes)
    windows = windows_of(
        make_readings(power, step=f"{minutes}min"),
        step=60 * minutes,
        lookback=lookback,
        horizon=horizon,
        keep_implausible=True,
        features=tuple(FEATURE_GROUPS),
    )
    origins = np.linspace(0, len(power), 20).astype(int)
    usable = windows.encoder.can_encode(origins)
    assert usable.tolist() == [
        not np.isnan(power[max(origin - lookback, 0) : origin]).all() for origin in origins
    ]
    inputs, offset, scale, _ = windows.encoder.encode(origins[usable])
    assert np.isfinite(inputs).all()
    assert np.isfinite(offset).all()
    assert (scale > 0).all()


def test_a_look_back_of_centuries_costs_no_more_than_the_readings_need():
    def encoded(days):
        return windows_of(make_readings(daily_load(0)), lookback=24 * days).encoder.encode(
            np.arange(600, 620)
        )

    tracemalloc.start()
    endless = encoded(99_999)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000
    np.testing.assert_array_equal(endless.inputs, encoded(84).inputs)


def test_only_a_home_that_has_exported_is_forecast_below_zero():
    floors = [
        windows_of(make_readings(daily_load(0) - solar)).encoder.encode(np.array([500])).floor.item()
        for solar in (0, 1)
    ]
    assert floors == [0, -np.inf]


def test_the_ends_of_a_band_never_cross():
    encoded = Encoded(None, offset=np.ones((2, 1)), scale=np.full((2, 1), 2), floor=np.zeros((2, 1)))
    outputs = np.array([[[1, 2, 0]], [[0, -3, 1]]], np.float32)
    assert decode(outputs, encoded).tolist() == [[[3, 3, 3]], [[1, 0, 3]]]
