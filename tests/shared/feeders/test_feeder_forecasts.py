"""A feeder's sums and its forecast, without the masks."""

from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.experiment.loading import load_experiment
from fedload.feeders.differences import MAX_UNITS, differences, from_words, slots, to_words, totals
from fedload.feeders.filling import fill_gaps
from fedload.feeders.forecast import forecast_feeder
from fedload.feeders.load import FeederLoad
from fedload.feeders.orders import Span, next_order, with_members
from fedload.feeders.scoring import actual_load, recent_errors
from fedload.series.issue_times import IssueTimes
from fedload.series.readings import write_readings
from fedload_lab.forecasting.feeders import lab_feeders
from tests.support.fleets import HOUR, START, make_readings
from tests.support.street import DAY, HOMES, street_readings, write_street

DAYS = [date(2024, 2, 20) + timedelta(days) for days in range(50)]


def summed(folder):
    [feeder] = lab_feeders({each.name: each for each in sorted(folder.iterdir())}, load_experiment("feeder"))
    load = feeder.load_over(DAYS)
    return load, [forecast_feeder(load, feeder.times, day) for day in DAYS]


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    return summed(write_street(tmp_path_factory.mktemp("street")))


@given(st.integers(0, 2**32))
def test_a_home_that_is_away_stays_in_the_total_with_what_it_last_gave(seed):
    random = np.random.default_rng(seed)
    loads, is_given = random.integers(-MAX_UNITS, MAX_UNITS, (6, 20)), random.random((6, 20)) < 0.7
    slot, nothing = slots(START + 6 * HOUR, 20, 6 * HOUR), np.zeros(4, np.int64)
    words = sum(
        to_words(differences(*each, nothing)[0]) for each in zip(loads, [slot] * 6, is_given, strict=True)
    )
    expected = [
        sum(
            next((load[at] for at in range(step, -1, -4) if gave[at]), 0)
            for load, gave in zip(loads, is_given, strict=True)
        )
        for step in range(20)
    ]
    assert totals(from_words(words.astype(np.int32).astype(np.int64)), slot, nothing)[0].tolist() == expected


def test_a_gap_and_a_glitch_get_the_usual_load_of_the_days_before():
    power = np.repeat([1.0, 3.0, 5.0, 9.0], 24)
    power[50], power[51] = np.nan, 1e6
    load, is_real = fill_gaps(make_readings(power), START + 2 * DAY, START + 3 * DAY)
    older = 0.5 ** (1 / 7)
    assert load[1:5] == pytest.approx([5, *[(older * 1 + 3) / (older + 1)] * 2, 5])
    assert np.flatnonzero(~is_real).tolist() == [2, 3]


def test_the_sum_is_the_homes_and_the_forecast_beats_the_naive_ones(steady):
    load, forecasts = steady
    np.testing.assert_allclose(
        load.values, sum(street_readings(name).power for name in HOMES)[: len(load.total)]
    )
    errors = recent_errors(forecasts, load)
    assert errors.rmse["feeder"] < 0.85 * min(errors.rmse["week_mean"], errors.rmse["previous_day"])
    assert 75 < errors.coverage < 88
    assert [len(each.times) for each in forecasts if each.day.month == 3][-2:] == [24, 23]


def test_the_chance_of_passing_the_rating_is_calibrated(steady):
    load, _ = steady
    rated = load.changed(rating=float(np.median(load.values[: 100 * 24].reshape(-1, 24).max(axis=1))))
    forecasts = [forecast_feeder(rated, IssueTimes("Europe/London", 10 * HOUR), day) for day in DAYS]
    chances = np.array([each.chance_above_rating for each in forecasts])
    passed = np.array([actual_load(each, load).max() > rated.rating for each in forecasts])
    assert chances.mean() == pytest.approx(passed.mean(), abs=0.12)
    assert np.mean((chances - passed) ** 2) < 0.75 * passed.var()


def test_no_forecast_uses_a_later_sum(steady):
    load, forecasts = steady
    times = IssueTimes("Europe/London", 10 * HOUR)
    cut = (times.time(DAYS[20]) - load.start) // HOUR
    spoiled = load.changed(total=(*load.total[:cut], *[99.0] * (len(load.total) - cut)))
    assert forecast_feeder(spoiled, times, DAYS[20]) == forecasts[20]
    assert forecast_feeder(spoiled, times, DAYS[21]) != forecasts[21]


@pytest.mark.parametrize(("span", "factor"), [((70, 104), 1), ((70, 104), 6), ((0, 56), 1), ((0, 56), 6)])
def test_a_home_that_joins_or_leaves_is_no_change_of_load(tmp_path, steady, span, factor):
    write_readings(write_street(tmp_path) / "home-8", street_readings("home-8", *span, factor=factor))
    load, forecasts = summed(tmp_path)
    assert [each.homes for each in load.stretches] == ([7, 8] if span[0] else [8, 7])
    after = slice(22, 29)  # the week from two days after the change

    def relative_error(load, forecasts):
        actual = np.concatenate([actual_load(each, load) for each in forecasts[after]])
        errors = np.concatenate([each.values["feeder"] for each in forecasts[after]]) - actual
        return abs(errors.mean()) / actual.mean()

    assert relative_error(load, forecasts) < relative_error(*steady) + 0.04


def test_issue_times_follow_the_local_clock():
    times = IssueTimes("Europe/London", HOUR + 1800)
    spring, autumn = date(2024, 3, 31), date(2024, 10, 27)
    assert [times.time(day) % DAY / HOUR for day in (spring, spring + timedelta(1), autumn)] == [
        1.5,
        0.5,
        0.5,
    ]
    assert times.latest_day(times.time(autumn) + HOUR) == autumn  # the second 01:30 of that night
    assert np.ptp(times.target_span(autumn - timedelta(1))) == 25 * HOUR


@pytest.mark.parametrize(
    ("late", "hours", "waits"), [(13, 24, True), (12, 24, True), (4, 24, False), (9, 99, False)]
)
def test_a_sum_waits_for_late_readings_unless_few_homes_lag_or_they_lag_far(late, hours, waits):
    now = START + 30 * DAY
    spans = {f"home-{number}": Span(START, now - hours * HOUR * (number < late)) for number in range(25)}
    load = FeederLoad(name="elm", unit="kW", step=HOUR, timezone="UTC", asked_until=now - 2 * DAY)
    order = next_order(with_members(load, spans, (), now), spans, now, None, 5)
    assert order.span == (now - 2 * DAY, now - DAY * waits)
