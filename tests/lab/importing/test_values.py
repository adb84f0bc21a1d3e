"""Units, repeats, sentinels, registers and channels, on numbers worked by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedload.errors import FedloadError
from tests.support.imports import import_text, series_text


@pytest.mark.parametrize(
    ("header", "power", "unit"),
    [
        ("Usage (kWh)", 10, "kW"),
        ("energy_wh", 0.01, "kW"),
        ("Load [kW]", 2.5, "kW"),
        ("power_w", 0.0025, "kW"),
        ("Power in Watts", 0.0025, "kW"),
        ("Demand MW", 2.5, "MW"),
        ("MWh", 10, "MW"),
    ],
)
def test_energy_is_summed_and_power_averaged(load, header, power, unit):
    imported = load(series_text([1, 3, 2, 4], f"time,{header}", step="15min"))
    assert (imported.power(), imported.meter()["unit"]) == ([power], unit)


def test_energy_becomes_power_at_a_finer_step_too(load):
    assert load(series_text([1, 3], step="15min"), step="15min").power() == [4, 12]


def test_a_unit_is_never_guessed(load):
    with pytest.raises(FedloadError, match="Add --unit"):
        load(series_text([1, 2], "time,load"))
    assert load(series_text([1000, 2000], "time,load"), unit="W").power() == [1, 2]


def test_a_column_may_give_each_rows_unit(load):
    assert load(series_text(["500,Wh", "2,kWh", ",", "1,kWh"], "time,value,unit")).power() == [
        0.5,
        2,
        None,
        1,
    ]
    with pytest.raises(FedloadError, match="'therms' is not a unit"):
        load(series_text(["5,therms", "2,therms"], "time,value,unit"))


def test_an_hour_with_only_some_of_its_readings_is_missing(load):
    imported = load(series_text([2, 1, 1, "", 3, 4], step="30min"))
    assert imported.power() == [3, None, 7]
    assert imported.dropped() == {"no value": 1, "in an incomplete step": 1}


def test_readings_are_not_spread_over_a_finer_step(load):
    with pytest.raises(FedloadError, match=r"1h apart.*--step"):
        load(series_text([1, 2, 1]), step="15min")


def test_unsorted_repeated_and_conflicting_rows(load):
    rows = [(3, 4), (0, 1), (1, 2), (0, 1.0), (2, 3), (2, 9), (3, "")]
    imported = load("time,kWh\n" + "".join(f"2024-01-01T0{hour}:00Z,{value}\n" for hour, value in rows))
    assert imported.power() == [1, 2, None, 4]
    assert imported.dropped() == {"repeated": 1, "conflicting": 2, "no value": 1}


def test_two_meters_with_no_id_are_not_taken_for_one(load):
    text = series_text([1, 2] * 10) + series_text([5, 6] * 10).partition("\n")[2]
    with pytest.raises(FedloadError, match="--id-column"):
        load(text)


def test_sentinels_are_missing_and_net_load_may_be_negative(load):
    imported = load(series_text([1, "Null", -99, -1, "N/A", -9999, -0.25, "?", 2]))
    assert imported.power() == [1, None, None, -1, None, None, -0.25, None, 2]
    assert load(series_text([300, -99, -120], "time,W")).power() == [0.3, -0.099, -0.12]
    assert load(series_text([1, "err", -1, 2]), missing=("ERR", "-1")).power() == [1, None, None, 2]


@pytest.mark.parametrize(
    ("cell", "message"), [("err", r"line 3: 'err'.*--missing"), ("inf", "line 3: inf"), ("1.2.3", "line 3")]
)
def test_a_cell_that_is_no_number_is_refused_by_its_line(load, cell, message):
    with pytest.raises(FedloadError, match=message):
        load(series_text([1.5, cell, 2, 1]))


USE = np.random.default_rng(0).uniform(0.1, 2, 72).round(2)


@pytest.mark.parametrize(
    "register",
    [
        5000 + USE.cumsum(),
        (5000 + USE.cumsum()).round(),  # whole kWh, so often unchanged
        (950 + USE.cumsum()) % 1000,  # rolls over
        np.where(np.arange(72) % 8, 5000 + USE.cumsum(), 0),  # drops out
        5000 + np.arange(72) // 30,  # hardly moves
        USE.reshape(3, 24).cumsum(axis=1).ravel(),  # restarts every day
    ],
)
def test_a_register_never_passes_as_load(load, register):
    with pytest.raises(FedloadError, match="--cumulative"):
        load(series_text(register))


def test_a_registers_differences_are_unknown_across_a_gap_or_a_reset(load):
    imported = load(series_text([100, 101, 103, "", 110, 110.5, 0.25, 1]), cumulative=True)
    assert (imported.start(), imported.power()) == (
        "2024-01-01T00:00:00Z",
        [1, 2, None, None, 0.5, None, 0.75],
    )
    assert load(series_text(range(20)), cumulative=False).power() == list(range(20))


@pytest.mark.parametrize("exported", [2, -2])
def test_export_is_subtracted_from_import(load, exported):
    assert load(series_text(["3,0", f"0.5,{exported}"], "time,Import (kWh),Export (kWh)")).power() == [
        3,
        -1.5,
    ]
    rows = series_text(["Import,3", "Import,0.5"], "time,channel,kWh") + series_text(
        ["Export,0", f"Export,{exported}"], ""
    )
    assert load(rows).power() == [3, -1.5]


def test_other_channels_are_named_by_options(load):
    text = series_text(["3,1", "1,2"], "time,a,b")
    assert load(text, unit="kWh", value_columns=("A",), export_columns=("b",)).power() == [2, -1]


@settings(max_examples=20)
@given(
    st.lists(st.integers(0, 5000), min_size=8, max_size=8),
    st.randoms(),
    st.sampled_from(["15min", "30min", "1h"]),
)
def test_energy_is_kept_at_any_step_in_any_order(tmp_path_factory, watt_hours, random, step):
    header, *rows = series_text(watt_hours, "time,Wh", step="15min").splitlines()
    rows += random.sample(rows, 3)
    random.shuffle(rows)
    imported = import_text(tmp_path_factory.mktemp("energy"), "\n".join([header, *rows]), step=step)
    assert np.mean(imported.power()) * 2 == pytest.approx(sum(watt_hours) / 1000)


def test_a_registers_dropout_to_zero_is_no_load(load):
    power = load(series_text([5000, 5001, 0, 0, 5007, 5009]), cumulative=True).power()
    assert power == [1, None, None, None, 2]


def test_empty_export_is_zero_but_a_sentinel_is_not(load):
    assert load(series_text(["3,", "1,-9999", "1,2"], "time,import_kwh,export_kwh")).power() == [3, None, -1]


def test_an_option_cannot_contradict_the_files_unit(load):
    with pytest.raises(FedloadError, match="in Wh, but --unit says kWh"):
        load(series_text([1, 2], "time,Energy (Wh)"), unit="kWh")
