"""The online correction, with a model that forecasts a given series."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from fedload.client.adaptation import GUIDING_FEATURES, forecast_all
from fedload.client.correction import _weighted_quantile
from fedload.series.encoders.profile import ProfileEncoder
from fedload.series.features import FEATURE_GROUPS
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings

HOURS = 100 * 24


def corrected(power, origins, factors=(1.0,), timezone="UTC", start=0, **changes):
    """The model forecasts the usual load, times a factor for the forecast and for each end of any band."""
    fields = {"encoder": "profile", "lookback": 7 * 24, "features": ("recent",), "keep_implausible": True}
    layout = make_layout(0, 1, 2, HOURS, **fields | changes)
    readings = make_readings(power[start:], layout.boundaries[0] + 3600 * start, timezone=timezone)
    model = {"model": lambda encoded: encoded.offset[..., None] * np.array(factors)}
    return forecast_all(Windows(readings, layout), model, np.array(origins) - start, True)["model"]


def test_it_is_scikit_learns_ridge_on_the_days_before():
    power, midnight = daily_load(0, HOURS), 90 * 24
    steps, days = np.arange(midnight - 56 * 24, midnight + 24), np.arange(1, 8)
    week = power[steps[:, None] - 24 * days]
    model = 0.8 * np.average(week, axis=1, weights=0.5 ** (days / 10))
    level = np.array([power[step - 168 : step].mean() for step in steps])
    table = np.column_stack([model, level - model, week.mean(axis=1) - model, week[:, 0] - model])
    errors, weights = (power[steps] - model)[:-24], np.repeat(0.5 ** (np.arange(56, 0, -1) / 14), 24)
    ridge = Ridge(4 * 24 * np.average(errors**2, weights=weights), fit_intercept=False)
    expected = model[-24:] + ridge.fit(table[:-24], errors, weights).predict(table[-24:])
    np.testing.assert_allclose(corrected(power, steps[-24:], [0.8])[:, 0, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("band", [(0.7, 0.9), (0.5, 1.4)])
def test_a_low_forecast_and_a_band_of_the_wrong_width_are_mended(band):
    power, origins = daily_load(0, HOURS), np.arange(40 * 24, HOURS)
    forecast, low, high = corrected(power, origins, [0.8, *band])[:, 0].T
    assert forecast.mean() == pytest.approx(power[origins].mean(), rel=0.02)
    assert np.mean((low <= power[origins]) & (power[origins] <= high)) == pytest.approx(0.8, abs=0.1)


def test_the_guiding_features_exist():
    layout = make_layout(0, 1, 2, 3, features=tuple(FEATURE_GROUPS))
    assert set(GUIDING_FEATURES) <= set(ProfileEncoder.feature_names(layout))


@pytest.mark.parametrize("horizon", [1, 24])
def test_old_readings_and_other_origins_do_not_matter(horizon):
    power, origin = daily_load(0, HOURS), 95 * 24 + 7
    among_many = corrected(power, np.arange(2000, HOURS), [0.8, 0.5, 1.2], horizon=horizon)[origin - 2000]
    np.testing.assert_allclose(
        corrected(power, [origin], [0.8, 0.5, 1.2], start=300, horizon=horizon)[0], among_many, 1e-9
    )


@settings(max_examples=25)
@given(
    origin=st.integers(1, 400),
    task=st.sampled_from(
        [{}, {"horizon": 30}, {"horizon": 24, "at_midnight": True}, {"horizon": 25, "issue": 36_000}]
    ),
    later=st.sampled_from([np.nan, 0, 50]),
)
def test_no_later_reading_matters(origin, task, later):
    origin += 24 - origin % 24 + {24: 23, 25: 9}[task["horizon"]] if len(task) > 1 else 0
    power = daily_load(1, 520)
    changed = np.where(np.arange(520) < origin, power, later)
    both = [
        corrected(each, [origin, origin + 24], [0.8, 0.5, 1.2], "Europe/Berlin", **task)[0]
        for each in (power, changed)
    ]
    np.testing.assert_array_equal(*both)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([np.nan, 0, 1e-5, 1, 100]), st.integers(1, 160)), max_size=5))
def test_idle_spells_and_gaps_give_forecasts_of_the_readings_size(spells):
    scales = np.concatenate(
        [np.ones(24), *(np.append(np.full(length, scale), 0) for scale, length in spells)]
    )
    power = scales * daily_load(2, len(scales))
    forecasts = corrected(power, np.arange(1, len(power) + 1), [1, 0.5, 1.5])
    assert (forecasts >= 0).all()
    assert forecasts.max() < 5 * np.nanmax(power)
    assert (np.diff(forecasts[..., [1, 0, 2]]) >= 0).all()


def test_the_weighted_quantile_is_numpys():
    random = np.random.default_rng(0)
    for size in range(1, 60):
        values, weights, level = random.normal(size=size).round(1), random.random(size), random.random()
        assert _weighted_quantile(values, weights, level) == np.quantile(
            values, level, weights=weights, method="inverted_cdf"
        )
