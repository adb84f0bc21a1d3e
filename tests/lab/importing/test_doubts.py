"""Tables that a known word would misread. Each gives the true load or a question that leads to it."""

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError

TIMES = pd.date_range("2024-01-15", periods=72, freq="h")
USE, OTHER = np.random.default_rng(3).integers(1, 30, (2, 72)) / 8
SUN = OTHER * ((TIMES.hour > 8) & (TIMES.hour < 16))


def columns(times=TIMES, **named):
    return pd.DataFrame({"time": times} | named).to_csv(index=False)


def rows(*series, header="Type"):
    parts = (pd.DataFrame({"time": TIMES, header: label, "kWh": values}) for label, values in series)
    return pd.concat(parts).dropna().sort_values("time", kind="stable").to_csv(index=False)


@pytest.fixture
def load(load):
    return lambda text, **options: load(text, **{"timezone": "UTC"} | options)


@pytest.mark.parametrize(
    "other", ["Forecast consumption", "Consumption charge", "Delivered to grid", "Blindenergie Bezug"]
)
def test_a_second_label_with_a_word_of_import_is_not_added(load, other):
    text = rows(("Consumption", USE), (other, OTHER))
    with pytest.raises(FedloadError, match="--import-rows"):
        load(text)
    assert load(text, import_rows=("consumption",)).power() == list(USE)


def test_sensors_of_two_homes_are_two_clients(load):
    text = rows(("sensor.flat_a_consumption", USE), ("sensor.flat_b_consumption", OTHER), header="entity_id")
    assert load(text).power("sensor.flat_b_consumption") == list(OTHER)


@pytest.mark.parametrize(("taken", "given"), [("A+", "A-"), (1, 2)])
def test_labels_that_differ_in_a_sign_or_a_digit(load, taken, given):
    text = rows((taken, USE), (given, SUN))
    with pytest.raises(FedloadError, match="--export-rows"):
        load(text)
    assert load(text, export_rows=(str(given),)).power() == list(USE - SUN)


def test_directions_that_take_turns_are_asked_about_and_tariffs_are_not(load):
    net = USE - SUN
    text = rows(("Afname", np.where(net >= 0, net, np.nan)), ("Injectie", np.where(net < 0, -net, np.nan)))
    with pytest.raises(FedloadError, match="may be export"):
        load(text)
    assert load(text, export_rows=("Injectie",)).power() == list(net)
    by_day = (TIMES.hour >= 7) & (TIMES.hour < 23)
    tariffs = rows(("Dag", np.where(by_day, USE, np.nan)), ("Nacht", np.where(by_day, np.nan, USE)))
    assert load(tariffs).power() == list(USE)


def test_naming_the_export_adds_neither_the_net_flow_nor_a_second_meter(load):
    with pytest.raises(FedloadError, match="'Saldo', which are the sum"):
        load(rows(("Inn", USE), ("Ut", SUN), ("Saldo", USE - SUN)), export_rows=("Ut",))
    two = rows(("A,Inn", USE), ("A,Ut", SUN), ("B,Inn", OTHER), ("B,Ut", SUN), header="Punkt,Retning")
    with pytest.raises(FedloadError, match="differ in 'Punkt'"):
        load(two.replace('"', ""), export_rows=("Ut",))


def test_a_remark_about_export_subtracts_nothing(load):
    assert load(rows(("CSV export", USE))).power() == list(USE)
    with pytest.raises(FedloadError, match="only rows of export"):
        load(rows(("Export", USE)))


@pytest.mark.parametrize(
    "names",
    [
        ("kWh Delivered", "kVARh Received"),
        ("Import (kWh)", "Export price"),
        ("Net consumption (kWh)", "Export (kWh)"),
        ("Usage (kWh)", "Teruglevering"),
        ("Verbrauch", "Demand (kW)"),
        ("Current", "Kosten"),
        ("Meter Power A (kW)", "Meter Power B (kW)"),
        ("Meter 1.29.0 (kWh)", "Meter 2.29.0 (kWh)"),
        ("2023 (kWh)", "2024 (kWh)"),
        ("Load P10 (kW)", "Load P90 (kW)"),
    ],
)
def test_two_columns_with_several_readings(load, names):
    with pytest.raises(FedloadError, match="--value-column"):
        load(columns(**dict(zip(names, (USE, SUN), strict=True))), unit="kWh")


def test_zones_that_take_turns_are_tariffs(load):
    with pytest.raises(FedloadError, match="--value-column"):
        load(columns(**{"Zone 1 (kWh)": USE * (SUN > 0), "Zone 2 (kWh)": USE * (SUN == 0)}))


@pytest.mark.parametrize(
    "title",
    [
        "Customer,Contracted power (kW)\nSmith,4.6",
        "Rate: Residential kW Demand",
        "Total (kW),12.5,estimated",
        "Contracted power (kW): 4.6 at most",
    ],
)
def test_a_unit_of_something_else_in_the_title_is_not_the_readings(load, title):
    with pytest.raises(FedloadError, match="does not say which unit"):
        load(f"{title}\n{columns(Consumption=USE, Quality='A', Remark='')}")


@pytest.mark.parametrize("name", ["Power (kWh/h)", "Мощность (кВт)"])
def test_other_spellings_of_kilowatts(load, name):
    with pytest.raises(FedloadError, match="it is in kW,"):
        load(columns(**{name: USE}), unit="kWh")


def test_a_column_is_named_as_the_file_spells_it_above_a_row_of_units(load):
    text = "time,Bezogen,Eingespeist\n,[kWh],[kWh]\n" + columns(a=USE, b=SUN).partition("\n")[2]
    assert load(text, value_columns=("Bezogen",), export_columns=("Eingespeist",)).power() == list(USE - SUN)


HALVES = pd.date_range("2024-07-15 00:30", periods=72, freq="30min")


@pytest.mark.parametrize(
    "stamps",
    [HALVES, HALVES - pd.Timedelta("1s"), HALVES - pd.Timedelta("1min")],
    ids=["cut short", "a second early", "a minute early"],
)
def test_stamps_that_begin_an_interval_after_midnight(load, stamps):
    with pytest.raises(FedloadError, match="--stamps end"):
        load(columns(stamps, kWh=USE))
    assert load(columns(stamps, kWh=USE), stamps="end").power() == list(USE[::2] + USE[1::2])


def test_ends_whose_first_row_is_missing(load):
    with pytest.raises(FedloadError, match="--stamps end"):
        load(columns(TIMES[1:] + pd.Timedelta("1h"), kWh=USE[1:]))


def test_a_midnight_that_closes_its_own_date_is_an_end(load):
    starts = HALVES - pd.Timedelta("30min")
    stamps = [f"{start:%Y-%m-%d} {end:%H:%M}" for start, end in zip(starts, HALVES, strict=True)]
    assert load(columns(stamps, kWh=USE)).power() == list(USE[::2] + USE[1::2])


def test_a_clock_in_the_header_counts(load):
    text = columns(TIMES + pd.Timedelta("182D"), kWh=USE)
    assert (
        load(text.replace("time", "time (CET)"), timezone="Europe/London").start() == "2024-07-14T22:00:00Z"
    )
    assert load(f"All times are in UTC\n{text}", timezone="Asia/Tokyo").start() == "2024-07-15T00:00:00Z"
    with pytest.raises(FedloadError, match=r"--clock UTC-05:00.*--clock America/New_York"):
        load(text.replace("time", "time (EST)"), timezone="America/New_York")


def test_a_column_of_est_and_edt_gives_each_offset(load):
    times = pd.date_range("2024-11-02", periods=72, freq="h", tz="America/New_York")
    text = columns(times.tz_localize(None), **{"Time Zone": times.strftime("%Z"), "kWh": USE})
    assert load(text, timezone="America/New_York").power() == list(USE)


@pytest.mark.parametrize("day", ["2024-03-30", "2024-10-26"])
def test_hours_written_as_0100_to_2500_count_from_midnight(load, day):
    times = pd.date_range(day, periods=72, freq="h", tz="Europe/Madrid")
    hours = pd.Series(times.date).groupby(times.date).cumcount() + 1
    text = columns(times.date, Hora=[f"{hour:02}:00" for hour in hours], kWh=USE)
    imported = load(text, timezone="Europe/Madrid")
    assert imported.power() == list(USE)
    assert pd.Timestamp(imported.start()) == times[0]


def test_a_fixed_offset_is_not_advised_for_a_day_of_23_hours(load):
    times = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Madrid")
    text = columns(times.date, Hour=pd.Series(times.date).groupby(times.date).cumcount(), kWh=USE)
    with pytest.raises(FedloadError, match="count from midnight") as error:
        load(text, timezone="Europe/Madrid")
    assert "--clock" not in str(error.value)


def test_series_at_different_intervals_are_not_added(load):
    with pytest.raises(FedloadError, match="every 2h, and others more often"):
        load(rows(("Import", USE), ("Export", np.where(TIMES.hour % 2, np.nan, OTHER))))


def test_a_total_that_is_logged_only_when_it_changes_is_zero_at_night(load):
    seconds = np.random.default_rng(0).integers(200, 400, 900).cumsum()
    by_day = seconds[(seconds % 86400 > 30000) & (seconds % 86400 < 60000)]
    totals = 500 + 0.1 * np.arange(len(by_day))
    imported = load(columns(TIMES[0] + pd.to_timedelta(by_day, "s"), kWh=totals), cumulative=True)
    assert imported.table().power["2024-01-16T02:00:00Z"] == pytest.approx(0, abs=0.01)


def test_a_first_row_with_a_broken_stamp_is_not_the_header(load):
    with pytest.raises(FedloadError, match="line 2"):
        load(columns(["unknown", *TIMES[1:]], kWh=USE, Remark=""))
