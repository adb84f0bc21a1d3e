import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.client.batches import training_examples
from fedload.client.handlers.survey import survey
from fedload.series.plausibility import find_implausible
from fedload.series.windows import Windows
from tests.support.fleets import HOUR, START, daily_load, make_layout, make_readings
from tests.support.stations import station_columns


def dropped_rows(power, **columns):
    return [(found.time - START) // HOUR for found in find_implausible(make_readings(power, **columns))]


@pytest.mark.parametrize("rows", [[0], [5], [400], [719], [100, 101, 300, 500, 600], range(400, 700)])
@pytest.mark.parametrize("value", [10_000, -10_000, 100])
def test_a_glitch_is_dropped_anywhere_and_however_long_it_sticks(rows, value):
    power = daily_load(0)
    power[rows] = value
    assert dropped_rows(power) == list(rows)


def test_a_day_in_watts_does_not_vouch_for_itself():
    power = daily_load(0)
    power[400:424] *= 1000
    assert dropped_rows(power) == list(range(400, 424))


def test_one_high_reading_that_passes_does_not_open_the_door():
    power = daily_load(0)
    power[[0, 1, 2, 3, 100, 600]] = 1e4, 1e4, 1e4, 1e4, 30, 140
    assert dropped_rows(power) == [0, 1, 2, 3, 600]


def test_a_daily_glitch_is_never_believed_and_a_fast_charger_soon():
    glitching, charging, rows = daily_load(0), daily_load(0), list(range(400, 720, 24))
    glitching[rows] = np.linspace(600, 1000, len(rows))
    charging[rows] = np.linspace(60, 50, len(rows))
    assert (dropped_rows(glitching), dropped_rows(charging)) == (rows, rows[:1])


def test_real_peaks_are_kept():
    charger, empty = daily_load(0) / 10, daily_load(0)
    charger[500:506] += 22
    empty[:600] = 0
    solar = station_columns("sunny-1")
    assert dropped_rows(charger) == dropped_rows(empty) == dropped_rows(1000 * daily_load(1)) == []
    assert dropped_rows(1000 * solar["power"], light=solar["light"]) == []


def test_a_new_level_is_believed_once_it_comes_back():
    power = daily_load(0)
    power[400:] *= 300
    assert dropped_rows(power)[0] == 400
    assert dropped_rows(power)[-1] < 400 + 4 * 24


def test_a_glitch_in_an_input_is_missing_too():
    heat = np.full(720, 20.0)
    heat[300] = 10_000
    readings = make_readings(daily_load(0), heat=heat)
    windows = Windows(readings, make_layout(0, 500, 600, 720, columns=("heat",)))
    assert windows.encoder.scaling["heat"] == (20, 1)
    assert readings.columns["heat"][300] == 10_000


def test_a_glitch_has_no_weight_and_leaves_the_other_samples_in_their_places():
    power, light = daily_load(0), np.arange(720.0) % 24
    power[300] = 10_000
    layout = make_layout(0, 500, 600, 720, encoder="weather", columns=("light",), fleet_scaling=((0, 1),))
    windows = Windows(make_readings(power, light=light), layout)
    examples = training_examples(windows, np.arange(500), 1)
    assert (np.flatnonzero(examples.sample_weight == 0).tolist(), examples.targets.max()) == ([300], 1)
    assert survey(windows).moments[0][0] == windows.samples("train") == 499
    assert np.isfinite(survey(windows).moments).all()


@given(
    spikes=st.dictionaries(st.integers(0, 199), st.sampled_from([np.nan, 0, 60, 70, 900, 1e4, -1e5])),
    cutoff=st.integers(3, 199),
    later=st.sampled_from([0, 1, 1e4]),
)
def test_no_forecast_depends_on_a_later_reading(spikes, cutoff, later):
    """The first day may decide that there is no forecast yet, but never what a forecast sees."""
    power = daily_load(0, 200)
    power[list(spikes)] = list(spikes.values())
    changed = np.where(np.arange(200) < cutoff, power, later * daily_load(1, 200))
    both = [
        Windows(make_readings(each), make_layout(0, 0, 0, 200, encoder="profile", lookback=48))
        for each in (power, changed)
    ]
    if all((windows.origins("test") <= cutoff).any() for windows in both):
        np.testing.assert_array_equal(*(windows.readings.power[:cutoff] for windows in both))
