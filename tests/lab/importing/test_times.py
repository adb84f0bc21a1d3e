"""Stamps, zones, clock changes and intervals."""

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from tests.support.imports import series_text


def rows(*cells, header="time,kW"):
    return "\n".join([header, *cells])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y\u00a0%I:%M\u202f%p",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H.%M",
        "%d-%b-%y %H:%M",
        '"%A, %B %d, %Y %H:%M"',
        "%d %B %Y %Hh%M",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
    ],
)
def test_spellings_of_a_stamp(load, spelling):
    stamps = pd.date_range("2024-03-12 11:00", periods=30, freq="h")
    imported = load(
        rows(*(f"{stamp:{spelling}},{stamp.hour % 2}" for stamp in stamps)), timezone="Europe/Berlin"
    )
    assert (imported.start(), imported.power()) == ("2024-03-12T10:00:00Z", [1, 0] * 15)


@pytest.mark.parametrize(
    "cells",
    [
        ("1704067200", "1704070800"),
        ("1704067200000", "1704070800000"),
        ("2023-12-31 18:00:00-06", "2023-12-31 19:00:00-06"),
        ("2024-01-01T05:30+0530", "2024-01-01 06:30 UTC+05:30"),
    ],
)
def test_on_stamps_with_an_offset_the_zone_sets_only_the_calendar(load, cells):
    text = rows(*(f"{cell},1" for cell in cells))
    assert load(text).start() == load(text, timezone="Asia/Tokyo").start() == "2024-01-01T00:00:00Z"
    assert load(text, timezone="Asia/Tokyo").meter()["timezone"] == "Asia/Tokyo"


def autumn_in_berlin(more=""):
    stamps = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Berlin")
    return "\n".join(f"{stamp.isoformat()},{1 + stamp.hour % 3}{more}" for stamp in stamps)


def test_a_column_of_zones_is_the_calendar_of_stamps_with_offsets(load):
    meter = load("time,kWh,timezone\n" + autumn_in_berlin(",Europe/Berlin")).meter()
    assert (meter["timezone"], meter["country"]) == ("Europe/Berlin", "DE")
    in_utc = load(series_text(["1,Asia/Tokyo", "2,Asia/Tokyo"], header="time,kWh,tz"))
    assert (in_utc.start(), in_utc.meter()["timezone"]) == ("2024-01-01T00:00:00Z", "Asia/Tokyo")


@pytest.mark.parametrize(("header", "more"), [("time,kWh", ""), ("time,kWh,tz", ",UTC+01:00")])
def test_offsets_that_change_need_a_zone(load, header, more):
    with pytest.raises(FedloadError, match=r"offsets change .* Add --timezone"):
        load(f"{header}\n{autumn_in_berlin(more)}")


def test_a_zone_is_never_guessed(load):
    text = series_text([1, 2], suffix="")
    with pytest.raises(FedloadError, match="Add --timezone"):
        load(text)
    assert load(text, timezone="UTC+2").start() == "2023-12-31T22:00:00Z"
    assert load(text, timezone="Asia/Tokyo", clock="UTC").start() == "2024-01-01T00:00:00Z"
    assert load(text.replace("time", "Time (UTC)"), timezone="Asia/Tokyo").start() == "2024-01-01T00:00:00Z"


def test_day_and_month_are_never_guessed(load):
    text = rows("01/02/2024 00:00Z,1", "01/02/2024 01:00Z,2")
    with pytest.raises(FedloadError, match=r"01/02/2024 could be.*--dates"):
        load(text)
    assert [load(text, dates=order).start()[:10] for order in ("dmy", "mdy")] == ["2024-02-01", "2024-01-02"]


def test_a_day_above_12_settles_the_order_from_far_down(load, monkeypatch):
    monkeypatch.setattr("fedload_lab.importing.table.MAX_ROWS_AT_ONCE", 100)
    stamps = pd.date_range("2024-02-01", periods=14 * 24, freq="h")
    imported = load(rows(*(f"{stamp:%m/%d/%Y %H:%M}Z,{stamp.hour % 2}" for stamp in stamps)))
    assert (imported.start(), imported.power()) == ("2024-02-01T00:00:00Z", [0, 1] * 7 * 24)


@pytest.mark.parametrize("broken", ["2024-02-30 01:00Z", "2024-01-01 25:00Z", "yesterday", ""])
@pytest.mark.parametrize("line", [2, 3, 9])
def test_a_broken_stamp_is_refused_by_its_line(load, broken, line):
    lines = series_text([1, 2] * 6).splitlines()
    lines[line - 1] = f"{broken},1"
    with pytest.raises(FedloadError, match=f"line {line}: "):
        load("\n".join(lines))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (rows("2024-01-01 23:00,1", "2024-01-02 00:00,2"), {"stamps": "end"}),
        (rows("2024-01-01 23:00,1", "2024-01-02 00:00,2", header="Interval end,kW"), {}),
        (rows("2024-01-01 23:00,1", "2024-01-01 24:00,2"), {}),
        (rows("2024-01-01,23,1", "2024-01-01,24,2", header="date,hour,kW"), {}),
        (rows("2024,1,1,22,1", "2024,1,1,23,2", header="year,month,day,hour,kW"), {}),
        (
            rows(
                "2024-01-01 23:00,2024-01-01 22:00,1",
                "2024-01-02 00:00,2024-01-01 23:00,2",
                header="End,Start,kW",
            ),
            {},
        ),
    ],
)
def test_a_stamp_at_the_end_belongs_to_the_interval_before(load, text, options):
    imported = load(text, timezone="UTC", **options)
    assert (imported.start(), imported.power()) == ("2024-01-01T22:00:00Z", [1, 2])


@pytest.mark.parametrize(("step", "suffix"), [("1h", ""), ("15min", ""), ("1h", "Z")])
def test_whole_days_that_end_at_midnight_may_be_ends(load, step, suffix):
    first = pd.Timestamp("2024-01-01") + pd.Timedelta(step) - pd.Timedelta(hours=9 * bool(suffix))
    text = series_text([1, 2] * (pd.Timedelta("1D") // pd.Timedelta(step)), "time,kW", first, step, suffix)
    with pytest.raises(FedloadError, match="Add --stamps end"):
        load(text, timezone="Asia/Tokyo")
    assert load(text, timezone="Asia/Tokyo", stamps="end").start() == "2023-12-31T15:00:00Z"


@pytest.mark.parametrize(
    "text",
    [
        rows(
            "2024-01-01 23:00,2024-01-01 22:00,1",
            "2024-01-02 00:00,2024-01-01 23:00,2",
            header="Loppu,Alku,kW",
        ),
        rows("2024-01-01,22:00,22:59,1", "2024-01-01,23:00,23:59,2", header="Päivä,Alku,Loppu,kW"),
        rows(
            "2024-01-01 22:00 to 2024-01-01 23:00,1",
            "2024-01-01 23:00 to 2024-01-02 00:00,2",
            header="Usage to date,kW",
        ),
        rows(
            "2024-01-01,2024-01-03 06:12:44,22:00,1",
            "2024-01-01,2024-01-03 06:12:44,23:00,2",
            header="Päivä,Korjattu,Klo,kW",
        ),
    ],
)
def test_a_second_time_shows_which_one_is_the_start_under_any_name(load, text):
    imported = load(text, timezone="UTC")
    assert (imported.start(), imported.power()) == ("2024-01-01T22:00:00Z", [1, 2])


def test_a_duration_shows_the_side_where_the_interval_changes(load):
    text = series_text(["60,2", "60,4"] * 24, "time,duration,kW", "2024-01-01 06:00")
    text += series_text(["15,1", "15,3"] * 96, "", "2024-01-03 05:15", "15min")
    imported = load(text)
    assert (imported.start(), imported.power()) == ("2024-01-01T05:00:00Z", [2, 4] * 24 + [2] * 48)


def test_energy_for_a_part_of_each_hour_is_not_taken_for_the_hour(load):
    text = rows(
        *(f"2024-01-01,0{hour}:00,0{hour}:15,{hour % 2}" for hour in range(5)), header="date,start,end,kWh"
    )
    with pytest.raises(FedloadError, match="lasts 15min, but they are 1h apart"):
        load(text, timezone="UTC")


@pytest.mark.parametrize(
    ("day", "numbers", "step"),
    [
        ("2024-03-31", range(1, 24), "1h"),
        ("2024-03-31", [1, 2, *range(4, 25)], "1h"),  # by the clock, which skips the third hour
        ("2024-10-27", range(1, 26), "1h"),
        ("2024-10-27", [1, 2, 3, *range(3, 25)], "1h"),  # by the clock, which repeats it
        ("2024-03-31", range(1, 47), "30min"),
        ("2024-10-27", range(1, 51), "30min"),
    ],
)
def test_numbered_periods_run_through_a_clock_change(load, day, numbers, step):
    before, usual = pd.Timestamp(day) - pd.Timedelta("1D"), range(1, 1 + 24 * (1 + (step == "30min")))
    days = (before, usual), (pd.Timestamp(day), numbers), (before + pd.Timedelta("2D"), usual)
    stamps = [f"{date:%Y-%m-%d},{number}" for date, own in days for number in own]
    values = [0.5 + place * 7 % 11 for place in range(len(stamps))]
    text = rows(*map("{},{}".format, stamps, values), header="Päivä,Jakso,kW")
    imported = load(text, timezone="Europe/Madrid", step=step)
    assert imported.power() == values
    assert pd.Timestamp(imported.start()) == before.tz_localize("Europe/Madrid")


def on_day(day, *clocks):
    return [f"{day} {clock},{value % 5}" for value, clock in enumerate(clocks)]


def test_spring_has_no_gap(load):
    imported = load(rows(*on_day("2024-03-31", "00:00", "01:00", "03:00", "04:00")), timezone="Europe/Berlin")
    assert (imported.start(), imported.power()) == ("2024-03-30T23:00:00Z", [0, 1, 2, 3])


def test_readings_in_the_skipped_hour_show_that_the_clock_is_another(load):
    with pytest.raises(FedloadError, match=r"2024-03-31T02:00.*--clock UTC\+01:00"):
        load(rows(*on_day("2024-03-31", "00:00", "01:00", "02:00", "03:00")), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    "clocks", [("01:00", "02:00", "04:00", "05:00"), ("01:30", "01:45", "02:00", "03:15", "03:30")]
)
def test_stamps_that_fit_spring_only_as_ends_get_no_advice_of_a_fixed_offset(load, clocks):
    with pytest.raises(FedloadError, match="add --stamps end") as refusal:
        load(rows(*on_day("2024-03-31", *clocks)), timezone="Europe/Berlin")
    assert "--clock" not in str(refusal.value)


AUTUMN = pd.date_range("2024-10-26 20:00", periods=24, freq="30min", tz="UTC").tz_convert("Europe/Berlin")
HALF_HOUR = pd.Timedelta("30min")


@pytest.mark.parametrize(
    ("stamps", "side", "order"),
    [
        (AUTUMN, "start", 1),
        (AUTUMN, "start", -1),
        (AUTUMN + HALF_HOUR, "end", 1),  # the clock as it stood at the end
        (AUTUMN.tz_localize(None) + HALF_HOUR, "end", 1),  # the start, plus the interval
    ],
)
def test_autumns_repeated_hour_is_told_apart_by_the_order_of_the_rows(load, stamps, side, order):
    values = [number * 7 % 24 for number in range(24)]
    cells = [f"{stamp:%Y-%m-%d %H:%M},{value}" for stamp, value in zip(stamps, values, strict=True)]
    imported = load(rows(*cells[::order]), timezone="Europe/Berlin", step="30min", stamps=side)
    assert (imported.start(), imported.power()) == ("2024-10-26T20:00:00Z", values)


def test_a_repeated_hour_that_stands_once_is_not_guessed(load):
    imported = load(
        rows(*on_day("2024-10-27", "00:00", "01:00", "02:00", "03:00", "04:00")), timezone="Europe/Berlin"
    )
    assert imported.power() == [0, 1, None, None, 3, 4]
    assert imported.dropped() == {"ambiguous at a clock change": 1}


def test_hours_follow_the_local_clock_in_a_half_hour_zone(load):
    imported = load(series_text([1, 2, 1, 4], step="30min", suffix=""), timezone="Asia/Kolkata")
    assert (imported.start(), imported.power()) == ("2023-12-31T18:30:00Z", [3, 5])


def test_jitter_is_rounded_and_a_stray_stamp_is_dropped(load):
    clocks = "00:00:02", "00:59:58", "02:00:00", "02:37:27", "03:00:01", "04:00:00"
    imported = load(rows(*on_day("2024-01-01", *clocks)), timezone="UTC")
    assert (imported.power(), imported.dropped()) == ([0, 1, 2, 4, 0], {"off the grid": 1})


def test_a_stamp_from_a_reset_clock_does_not_stretch_the_span(load):
    imported = load(series_text([1, 2] * 24) + "1970-01-01 00:00Z,5\n")
    assert (imported.power(), imported.dropped()) == ([1, 2] * 24, {"a year from the rest": 1})


def test_a_meter_may_change_its_interval(load):
    text = series_text([2, 4] * 24) + series_text([0.5, 1] * 96, "", start="2024-01-03", step="15min")
    assert load(text).power() == [2, 4] * 24 + [3] * 48


def test_a_short_spell_at_another_interval_is_not_taken_at_the_usual_one(load):
    text = series_text([2, 4] * 24) + series_text([0.5] * 8, "", start="2024-01-03", step="15min")
    assert load(text + series_text([2, 4] * 24, "", start="2024-01-03 02:00")).power()[46:52] == [
        2,
        4,
        None,
        None,
        2,
        4,
    ]


def at_seconds(seconds, values, header):
    return rows(
        *(f"{1704067200 + second},{value}" for second, value in zip(seconds, values, strict=True)),
        header=header,
    )


def test_uneven_samples_of_power_are_averaged_over_time_and_not_across_a_long_gap(load):
    """The first hour has 10 minutes at 6 kW, with most of its samples, and 50 minutes at 0."""
    busy, idle = [*range(0, 600, 7)], [*range(600, 4000, 47), *range(7200, 10_830, 31)]
    text = at_seconds(busy + idle, [6] * len(busy) + [2 * (second >= 7200) for second in idle], "time,kW")
    assert load(text).power() == [1, None, 2]


def test_an_uneven_running_total_is_interpolated(load):
    seconds = np.cumsum([0, *[420, 780, 1320, 540, 1860] * 4])
    text = at_seconds(seconds, 500 + 2 * seconds / 3600, "time,kWh")
    with pytest.raises(FedloadError, match="--cumulative"):
        load(text)
    assert load(text, cumulative=True).power() == pytest.approx([2] * 5)


def test_two_sensors_at_uneven_times_are_not_blended(load):
    text = at_seconds(np.cumsum([7, 13, 22, 9] * 300), ["boiler,3", "oven,1"] * 600, "time,anturi,kW")
    with pytest.raises(FedloadError, match=r"differ in 'anturi'"):
        load(text)
    assert set(load(text, import_rows=("oven",)).power()) == {1}


def test_uneven_stamps_of_energy_are_refused(load):
    minutes = pd.Series([7, 13, 22, 9, 31] * 10).cumsum()
    with pytest.raises(FedloadError, match="not evenly spaced"):
        load(rows(*(f"{1704067200 + 60 * minute},{minute % 3}" for minute in minutes), header="time,kWh"))


@pytest.mark.parametrize(
    "text",
    [
        series_text([1, 2], "Time (UTC+1),kW", "2024-07-01 01:00", suffix=""),
        series_text([1, 2], "time,kW", "2024-07-01 02:00", suffix=" CEST"),
        series_text(["1,UTC", "2,UTC"], "time,kW,timezone", "2024-07-01", suffix=""),
        "latitude,timezone\n52.5,GMT\n\n" + series_text([1, 2], "time,kW", "2024-07-01", suffix=""),
        series_text([1, 2], "IntervalEnd,kW", "2024-07-01 01:00"),
        rows("01.07.2024 02:00 - 01.07.2024 03:00,1", "01.07.2024 03:00 - 01.07.2024 04:00,2"),
    ],
)
def test_what_a_table_says_of_its_stamps_is_heeded(load, text):
    assert load(text, timezone="Europe/Berlin").start() == "2024-07-01T00:00:00Z"


def test_midnight_may_close_the_date_that_it_is_written_under(load):
    cells = [f"2024-01-0{day},{hour % 24:02}:00,{hour % 5}" for day in (1, 2) for hour in range(1, 25)]
    imported = load(rows(*cells, header="Date,End time,kW"), timezone="UTC")
    assert (imported.start(), imported.power()) == (
        "2024-01-01T00:00:00Z",
        [hour % 5 for hour in range(1, 25)] * 2,
    )
