"""Shapley values, pooled correlations, clusters and outliers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.client.explanation import summarize
from fedload.evaluation.shapley import shapley_values
from fedload.federation.clusters import find_clusters
from fedload.federation.correlation import moments_of, pool_moments
from fedload.series.windows import Windows
from tests.support.fleets import daily_load, make_layout, make_readings


def test_shapley_values_by_hand():
    def model(rows):
        return 2 * rows[:, 0] + rows[:, 0] * rows[:, 1]  # the product is shared, and the third is idle

    np.testing.assert_allclose(shapley_values(model, np.array([[3.0, 4, 5]]), np.zeros((1, 3))), [[12, 6, 0]])


@given(st.integers(1, 7), st.integers(0, 99))
def test_shapley_values_add_up_to_the_prediction_less_its_baseline(features, seed):
    random = np.random.default_rng(seed)
    rows, background, mixing = (random.normal(size=(count, features)) for count in (3, 4, 5))

    def model(rows):
        return np.tanh(rows @ mixing.T).prod(axis=1)

    np.testing.assert_allclose(
        shapley_values(model, rows, background).sum(axis=1),
        model(rows) - model(background).mean(),
        atol=1e-12,
    )


@given(st.lists(st.integers(2, 50), min_size=2, max_size=5), st.integers(0, 99))
def test_pooled_moments_give_pandas_correlations(sizes, seed):
    random = np.random.default_rng(seed)
    parts = [
        random.normal(size=(size, 3)).cumsum(axis=1) + random.normal(size=3) + [0, 1000, 0] for size in sizes
    ]
    found, pooled = pool_moments(map(moments_of, parts)), pd.DataFrame(np.concatenate(parts))
    np.testing.assert_allclose(found.correlations, pooled.corr(), atol=1e-7)
    np.testing.assert_allclose(
        [found.means, found.deviations], [pooled.mean(), pooled.std(ddof=0)], atol=1e-7
    )


def test_a_constant_column_correlates_with_nothing():
    rows = np.column_stack([np.full(9, 0.1), np.arange(9)])
    assert pool_moments([moments_of(rows)]).correlations.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("groups", [2, 3])
def test_planted_groups_of_households_are_found_and_a_newcomer_joins_its_own(groups):
    summaries = {}
    for home in range(4 * groups):
        power = np.roll(daily_load(home) ** 2, 8 * (home % groups) + np.random.default_rng(home).integers(4))
        summaries[f"home-{home:02}"] = summarize(Windows(make_readings(power), make_layout(0, 600, 660, 720)))
    clusters = find_clusters(summaries, founders=list(summaries)[:-1], bandwidth=0.9)
    assert list(clusters.values()) == [home % groups for home in range(4 * groups)]


def test_homes_that_differ_only_by_noise_and_size_are_one_cluster():
    random = np.random.default_rng(0)
    homes = {str(home): daily_load(0) * (1 + home) * random.lognormal(0, 0.1, 720) for home in range(8)}
    summaries = {
        name: summarize(Windows(make_readings(power), make_layout(0, 600, 660, 720)))
        for name, power in homes.items()
    }
    assert set(find_clusters(summaries, homes, 0.9).values()) == {0}


def test_clusters_of_one_and_a_fleet_of_one():
    assert find_clusters({"a": [0], "b": [5], "c": [10]}, "abc", 0.1) == {"a": 0, "b": 1, "c": 2}
    assert find_clusters({"a": [0], "b": [5]}, "a", 0.9) == {"a": 0, "b": 0}


def test_an_outlier_is_not_trained_on_and_a_surge_in_the_test_period_is_scored_whole():
    power = daily_load(0)
    power[100] = power[650:698] = 20
    windows = Windows(make_readings(power), make_layout(0, 500, 600, 720, outliers=3, max_gap=1))
    assert set(range(2, 500)) - set(windows.origins("train")) == {100}
    assert windows.encoder.encode(windows.origins("train")).inputs.max() == 1
    assert windows.actuals(windows.origins("test")).ravel().tolist() == power[600:].tolist()
