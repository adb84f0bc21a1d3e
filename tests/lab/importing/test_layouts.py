"""Publishers' layouts, with made-up values."""

import pandas as pd
import pytest

from fedload.errors import FedloadError
from tests.support.imports import import_paths

PECAN = "dataid,local_15min,air1,car1,grid,pool1,solar,solar2,leg1v,leg2v\n"


def test_pecan_street(load):
    lines = []
    for offset, grid in ("-05", 2), ("-06", -1):  # the hour that autumn repeats
        for minute in 45, 0, 30, 15:
            stamp = f"2018-11-04 01:{minute:02}:00{offset}"
            lines += [
                f"661,{stamp},{minute},,{grid},,{'' if minute else 8},,120,121",
                f"27,{stamp},,3,{grid if minute or grid > 0 else ''},,,,120,121",
            ]
    text = PECAN + "\n".join(reversed(lines))
    with pytest.raises(FedloadError, match=r"do not tell the home's own zone\. Add --timezone"):
        load(text)
    assert load(text, "15minute_data_newyork.csv").meter("27")["timezone"] == "America/New_York"
    imported = load(text, "15minute_data_austin.csv")
    assert imported.start("661") == "2018-11-04T06:00:00Z"
    assert (imported.power("661"), imported.power("27")) == ([4, 1], [2])
    assert (
        list(imported.table("27"))
        == list(imported.table("661"))
        == ["power", "air1", "car1", "grid", "solar"]
    )
    assert imported.table("661").air1.tolist() == [22.5, 22.5]
    assert imported.meter("27")["timezone"] == "America/Chicago"


def test_pecan_street_by_the_minute_in_new_york(load):
    lines = [f"9,2019-07-01 12:{minute:02}:00-04,,,{minute % 2},,1,0.5,," for minute in range(60)]
    text = PECAN.replace("local_15min", "localminute") + "\n".join(lines)
    imported = load(text)
    assert (imported.start(), imported.power(), imported.meter()["timezone"]) == (
        "2019-07-01T16:00:00Z",
        [2],
        "America/New_York",
    )
    assert load(text, solar=True).power() == [1.5]


@pytest.mark.parametrize(
    ("header", "tariff"),
    [("LCLid,stdorToU,DateTime,KWH/hh (per half hour) ", "Std,"), ("LCLid,tstp,energy(kWh/hh)", "")],
)
def test_low_carbon_london_is_in_utc_in_summer_too(load, header, tariff):
    cells = ("00:00", " 0.25 "), ("00:30", " 0.5 "), ("00:41", "Null")
    imported = load(
        "\r\n".join(
            [header, *(f"X1,{tariff}2013-07-01 {clock}:00.0000000,{value}" for clock, value in cells)]
        )
    )
    assert (imported.start("X1"), imported.power(), imported.meter()["timezone"]) == (
        "2013-07-01T00:00:00Z",
        [0.75],
        "Europe/London",
    )


def ausgrid(*days):
    clocks = [f"{minutes // 60 % 24}:{minutes % 60:02}" for minutes in range(30, 1441, 30)]
    lines = [
        "Solar home data. Read the notes first.,,,",
        f"Customer,Generator Capacity,Postcode,Consumption Category,date,{','.join(clocks)}",
    ]
    return "\n".join(
        lines
        + [
            f"{customer},2,2000,{category},{date},{','.join(map(str, values))}"
            for customer, category, date, values in days
        ]
    )


@pytest.mark.parametrize("date", ["1-Jul-10", "1/07/2010"])
def test_ausgrid(load, date):
    text = ausgrid(
        (1, "GC", date, [1] * 47 + [5]),
        (1, "CL", date, [0.5] * 48),
        (1, "GG", date, [3] * 48),
        (2, "GC", date, [1] * 48),
    )
    imported = load(text)
    assert (imported.start("1"), imported.power("1"), imported.power("2")) == (
        "2010-06-30T14:00:00Z",
        [3] * 23 + [7],
        [2] * 24,
    )
    assert load(text, solar=True).power() == [6] * 24


def test_ausgrids_clock_changes(load):
    spring = load(ausgrid((1, "GC", "3-Oct-10", [1] * 4 + [0, 0] + [2] * 42)))
    assert spring.power() == [2, 2] + [4] * 21
    autumn = load(ausgrid((1, "GC", "3-Apr-11", [1] * 4 + [9, 9] + [2] * 42)))
    assert autumn.power() == [2, 2, None, None] + [4] * 21  # the two hours were summed


@pytest.mark.parametrize(("separator", "cell"), [(",", '"12,345"'), (";", "12.345")])
def test_gefcom(load, separator, cell):
    header = ["zone_id", "year", "month", "day", *(f"h{hour}" for hour in range(1, 25))]
    imported = load(
        f"{separator.join(header)}\n{separator.join(['3', '2005', '2', '1', cell, *['900'] * 23])}"
    )
    assert (imported.start("3"), imported.power()) == ("2005-02-01T00:00:00Z", [12345] + [900] * 23)


def test_aemo(load):
    imported = load(
        "REGION,SETTLEMENTDATE,TOTALDEMAND,RRP,PERIODTYPE\n"
        "X1,2020/01/01 10:05:00,70,1,TRADE\nX1,2020/01/01 10:10:00,60,1,TRADE"
    )
    assert (imported.start("X1"), imported.table().to_dict("list"), imported.meter()["unit"]) == (
        "2020-01-01T00:00:00Z",
        {"power": [70, 60]},
        "MW",
    )


def test_aemo_before_october_2021_keeps_its_half_hours(load):
    rows = "".join(f"NSW1,2020/01/01 {clock}:00,70\n" for clock in ("10:30", "11:00", "11:30"))
    imported = load(f"REGION,SETTLEMENTDATE,TOTALDEMAND\n{rows}")
    assert (imported.start(), imported.power()) == ("2020-01-01T00:00:00Z", [70] * 3)
    assert (imported.meter()["step"], imported.meter()["country"]) == ("30min", "AU-NSW")


@pytest.mark.parametrize("head", ["", "100,NEM12,202401200900,FROM,TO\n"])
def test_nem12(load, head):
    def channel(nmi, suffix, unit, minutes, value, events=""):
        day = ",".join([str(value)] * (1440 // minutes))
        opening = f"200,{nmi},E1E2B1Q1,{suffix},{suffix},,S1,{unit},{minutes},\n"
        return f"{opening}300,20240115,{day},{'V' if events else 'A'},,,,\n{events}"

    text = head + channel("6000000001", "E1", "KWH", 30, 1, "400,1,46,A,,\n400,47,48,N,,\n")
    text += channel("6000000001", "E2", "WH", 30, 250) + channel("6000000001", "B1", "kWh", 30, 0.5)
    text += channel("6000000001", "Q1", "KVARH", 30, 9) + channel("6000000002", "E1", "KWH", 15, 1) + "900\n"
    with pytest.raises(FedloadError, match="Add --timezone"):
        load(text)
    imported = load(text, timezone="Australia/Sydney")
    assert (imported.power("6000000001"), imported.power("6000000002")) == ([1.5] * 23, [4] * 24)
    assert imported.start("6000000001") == "2024-01-14T14:00:00Z"  # market time, also in Sydney's summer
    with pytest.raises(FedloadError, match="this 300 record lacks fields, or has too many"):
        load(text.replace(",15,\n", ",30,\n"), timezone="UTC")


def test_pvod(tmp_path):
    (tmp_path / "metadata.csv").write_text('\ufeffStation_ID,Capacity,Module\nplant,2500,"two\nlines"\n')
    (tmp_path / "plant.csv").write_text(
        "date_time,nwp_globalirrad,lmd_totalirrad,power\n2020-01-01 04:00:00,5,6,1\n2020-01-01 04:15:00,7,8,2"
    )
    imported = import_paths(tmp_path, tmp_path / "plant.csv")
    assert imported.table().iloc[1].to_dict() == {"power": 2, "nwp_globalirrad": 7, "lmd_totalirrad": 8}
    assert (imported.start(), imported.meter()["capacity"], imported.meter()["known_ahead"]) == (
        "2020-01-01T04:00:00Z",
        2.5,
        ["nwp_globalirrad"],
    )


def test_green_button_csv(load):
    lines = [
        "Name,A Customer",
        'Address,"1 Some St, Town"',
        "Account Number,123",
        "",
        "TYPE,DATE,START TIME,END TIME,USAGE,UNITS,COST,NOTES",
    ]
    for stamp in pd.date_range("2024-01-05", periods=4, freq="15min"):
        lines.append(f"Electric usage,{stamp:%Y-%m-%d,%H:%M},00:{stamp.minute + 14},0.25,kWh,$0.05")
    text = "\n".join([*lines, "Natural gas usage,2024-01-05,00:00,23:59,2,therms,$3.00,"])
    with pytest.raises(FedloadError, match="Add --timezone"):
        load(text)
    imported = load(text, timezone="America/Los_Angeles")
    assert (imported.start(), imported.power()) == ("2024-01-05T08:00:00Z", [1])


def test_green_button_xml_with_import_export_and_gas(load):
    def channel(number, flow, unit, exponent, values):
        address = f"/UsagePoint/1/MeterReading/{number}"
        readings = "".join(
            f"<e:IntervalReading><e:timePeriod><e:duration>3600</e:duration>"
            f"<e:start>{1704067200 + 3600 * hour}"
            f"</e:start></e:timePeriod><e:value>{value}</e:value></e:IntervalReading>"
            for hour, value in enumerate(values)
        )
        return f"""
        <entry><link rel="self" href="{address}"/><link rel="related" href="/ReadingType/{number}"/>
          <content><e:MeterReading/></content></entry>
        <entry><link rel="self" href="/ReadingType/{number}"/><content><e:ReadingType><e:uom>{unit}</e:uom>
          <e:flowDirection>{flow}</e:flowDirection><e:powerOfTenMultiplier>{exponent}</e:powerOfTenMultiplier>
          </e:ReadingType></content></entry>
        <entry><link rel="self" href="{address}/IntervalBlock/1"/>
          <content><e:IntervalBlock>{readings}</e:IntervalBlock></content></entry>"""

    channels = (
        channel(1, 1, 72, 3, [2, 0]) + channel(11, 19, 72, -1, [0, 5000]) + channel(2, 1, 169, 0, [7, 7])
    )
    imported = load(
        f'<feed xmlns="http://www.w3.org/2005/Atom" xmlns:e="http://naesb.org/espi">{channels}</feed>',
        "home.xml",
    )
    assert (imported.start("home"), imported.power()) == ("2024-01-01T00:00:00Z", [2, -0.5])
