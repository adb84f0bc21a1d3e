"""Roles, cohorts and the layout that a fleet agrees on."""

from collections import Counter

import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload.federation.cohorts import assign_roles, draw_cohort
from fedload.federation.opening import agree_on_layout
from tests.support.fleets import HOUR, START, tiny_experiment
from tests.support.toy import description


@pytest.mark.parametrize(
    ("clients", "share", "testing"), [(17, 0.2, 4), (25, 0.2, 5), (25, 0.28, 7), (3, 0, 0)]
)
def test_the_last_clients_are_held_out(clients, share, testing):
    roles = assign_roles(
        [f"{number:02}" for number in range(clients)], tiny_experiment(data__test_clients=share)
    )
    assert list(roles.values()) == ["train"] * (clients - testing) + ["test"] * testing


def test_cohorts_are_even_and_follow_the_seed():
    def cohorts(seed):
        experiment = tiny_experiment(seed=seed)
        return [draw_cohort(list("abcd"), experiment, round) for round in range(1000)]

    assert cohorts(0) == cohorts(0) != cohorts(1)
    assert all(len(set(cohort)) == 2 for cohort in cohorts(0))
    assert all(440 < count < 560 for count in Counter(np.ravel(cohorts(0))).values())


def test_the_fleet_shares_its_split_and_its_columns():
    descriptions = {
        "a": description(start=START, end=START + 50 * HOUR, columns=("oven",)),
        "b": description(end=START + 8760 * HOUR, columns=("car",)),
        "c": description(end=START + 8760 * HOUR),
    }
    layout = agree_on_layout(tiny_experiment(model__lookback="1d"), descriptions)
    assert [(time - START) // HOUR for time in layout.boundaries] == [0, 6132, 7008, 8760]
    assert (layout.columns, layout.lookback) == (("car", "oven"), 24)


def test_a_fleet_with_no_shared_span_is_told_so():
    later = description(start=START + 200 * HOUR, end=START + 300 * HOUR)
    with pytest.raises(FedloadError, match="no span of time in which most clients"):
        agree_on_layout(tiny_experiment(), {"a": description(), "b": later})


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (
            ["2024-01-03", "2024-02-01"],
            "test on 2024-02-01, which is past the readings' end at 2024-01-05T04",
        ),
        (["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"], "test on 2024-03-01, which is past"),
        (["2023-01-03", "2024-01-04"], "training on 2023-01-03, but the readings start at 2024-01-01"),
    ],
)
def test_split_dates_outside_the_readings_say_so(dates, message):
    with pytest.raises(FedloadError, match=message):
        agree_on_layout(tiny_experiment(data__split=dates), {"a": description()})


def test_a_look_back_too_long_for_the_lstm_is_refused_before_any_model_is_built():
    assert agree_on_layout(tiny_experiment(model__lookback=336), {"a": description()}).lookback == 336
    with pytest.raises(FedloadError, match="at most 336 steps"):
        agree_on_layout(tiny_experiment(model__lookback=337), {"a": description()})


def test_split_dates_are_local_midnights():
    experiment = tiny_experiment(data__split=["2024-01-03", "2024-01-04"])
    layout = agree_on_layout(experiment, {"a": description(timezone="UTC+10:00")})
    assert [(time - START) // HOUR for time in layout.boundaries] == [0, 38, 62, 100]


@pytest.mark.parametrize("difference", [{"step": 900}, {"unit": "MW"}, {"start": START + 1800}])
def test_clients_must_be_alike(difference):
    with pytest.raises(FedloadError, match=r"All clients need the same .* a has .*; b has"):
        agree_on_layout(tiny_experiment(), {"a": description(), "b": description(**difference)})
