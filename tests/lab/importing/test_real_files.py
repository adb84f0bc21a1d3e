"""Publishers' own files, against sums and stamps worked out from their rows with the csv module."""

import csv
import gzip
import re
from collections import defaultdict

import numpy as np
import pytest

from tests.support.imports import import_paths

pytestmark = pytest.mark.slow


def raw_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def energy(imported, client, hours_a_step=1):
    return imported.table(client).power.sum() * hours_a_step


@pytest.mark.parametrize(("name", "sample"), [("homes-25.csv.gz", None), ("homes-1000.csv.gz", 12)])
def test_londons_wide_files(real_data, tmp_path, name, sample):
    path = real_data / "london" / name
    imported = import_paths(tmp_path, path, unit="kWh", sample=sample)
    assert len(imported.clients) == (sample or 25)
    with gzip.open(path, "rt") as file:
        rows = [{key: row[key] for key in ("time_utc", *imported.clients)} for row in csv.DictReader(file)]
    for client in imported.clients:
        assert imported.table(client).power.dropna().to_dict() == {
            row["time_utc"]: float(row[client]) for row in rows if row[client]
        }


def test_a_london_home_as_published(real_data, tmp_path):
    path = real_data / "london" / "raw-MAC000002.csv"
    hours = defaultdict(dict)
    for _, stamp, value in (row.values() for row in raw_rows(path)):
        if value != "Null":
            hours[f"{stamp[:10]}T{stamp[11:13]}:00:00Z"][stamp] = float(value)
    whole = {hour: sum(halves.values()) for hour, halves in hours.items() if len(halves) == 2}
    imported = import_paths(tmp_path, path)
    assert imported.table().power.dropna().to_dict() == pytest.approx(whole)
    assert imported.dropped()["repeated"] == 17
    total = sum(sum(halves.values()) for halves in hours.values())
    assert energy(import_paths(tmp_path, path, step="30min"), "MAC000002", 0.5) == pytest.approx(total)


def test_gefcom(real_data, tmp_path):
    folder = real_data / "gefcom2012"
    imported = import_paths(tmp_path, folder)
    rows = raw_rows(folder / "Load_history.csv")
    for zone in map(str, range(1, 21)):
        values = [
            int(row[f"h{hour}"].replace(",", ""))
            for row in rows
            if row["zone_id"] == zone
            for hour in range(1, 25)
        ]
        assert (imported.start(zone), imported.power(zone)) == ("2007-01-01T00:00:00Z", values)
    stations = [
        int(row["h3"])
        for row in raw_rows(folder / "temperature_history.csv")
        if row["month"] == row["day"] == "2"
    ]
    assert imported.table("1").temperature["2007-02-02T02:00:00Z"] == pytest.approx(sum(stations) / 11)


def test_aemo(real_data, tmp_path):
    imported = import_paths(tmp_path, real_data / "aemo")
    assert imported.clients == ["NSW1", "QLD1", "SA1", "TAS1", "VIC1"]
    for region in imported.clients:
        files = sorted((real_data / "aemo").glob(f"*_{region}.csv"))
        values = [float(row["TOTALDEMAND"]) for file in files for row in raw_rows(file)]
        # The first row ends at 00:05 on 1 March, at UTC+10.
        assert (imported.start(region), imported.power(region)) == ("2024-02-29T14:00:00Z", values)


def test_pvod(real_data, tmp_path):
    imported = import_paths(tmp_path, real_data / "pvod")
    for station in raw_rows(real_data / "pvod" / "metadata.csv"):
        client = station["Station_ID"]
        by_stamp = defaultdict(list)
        for row in raw_rows(real_data / "pvod" / f"{client}.csv.gz"):
            by_stamp[row["date_time"].replace(" ", "T") + "Z"].append(float(row["power"]))
        expected = {stamp: values[0] for stamp, values in by_stamp.items() if len(values) == 1}
        power = imported.table(client).power.dropna()
        assert power.index.tolist() == sorted(expected)
        np.testing.assert_allclose(power, [expected[stamp] for stamp in power.index.tolist()], rtol=1e-8)
        assert imported.meter(client)["capacity"] == int(station["Capacity"]) / 1000


def test_hue(real_data, tmp_path):
    folder = real_data / "hue"
    imported = import_paths(tmp_path, *folder.glob("Residential*"), weather=folder / "Weather_YVR.csv.gz")
    for client in imported.clients:
        rows = raw_rows(folder / f"{client}.csv")
        total = sum(float(row["energy_kWh"] or 0) for row in rows)
        # This home has one row for the two hours from 01:00 on 5 November 2017, and it could be either.
        ambiguous = 1.38 if client == "Residential_16" else 0
        assert energy(imported, client) == pytest.approx(total - ambiguous)
        assert imported.dropped(client).get("ambiguous at a clock change", 0) == bool(ambiguous)
    table = imported.table("Residential_4")
    twice = [
        float(row["energy_kWh"])
        for row in raw_rows(folder / "Residential_4.csv")
        if (row["date"], row["hour"]) == ("2016-11-06", "01")
    ]
    assert table.power[["2016-11-06T08:00:00Z", "2016-11-06T09:00:00Z"]].tolist() == twice
    [noon] = [
        row
        for row in raw_rows(folder / "Weather_YVR.csv.gz")
        if (row["date"], row["hour"]) == ("2016-07-01", "13")
    ]
    assert table.temperature["2016-07-01T20:00:00Z"] == float(noon["temperature"])


def test_ausgrid(real_data, tmp_path):
    path = real_data / "layouts" / "ausgrid-one-day.csv"
    rows = {row["Consumption Category"]: row for row in raw_rows(path)}
    totals = {
        name: sum(float(value) for key, value in row.items() if ":" in key) for name, row in rows.items()
    }
    imported = import_paths(tmp_path, path)
    assert energy(imported, "1") == pytest.approx(totals["GC"] + totals["CL"])
    last_hour = sum(float(rows[name][clock]) for name in ("GC", "CL") for clock in ("23:30", "0:00"))
    assert imported.table().power["2012-07-01T13:00:00Z"] == pytest.approx(last_hour)
    assert energy(import_paths(tmp_path, path, solar=True), "1") == pytest.approx(totals["GG"])


def test_green_button(real_data, tmp_path):
    path = real_data / "layouts" / "green-button-nine-days.xml"
    watt_hours = re.findall(r"<IntervalReading>.*?<value>(\d+)", path.read_text(), re.DOTALL)
    imported = import_paths(tmp_path, path)
    assert imported.power() == [int(value) / 1000 for value in watt_hours]
    assert (imported.start(), imported.meter()["timezone"]) == ("2014-01-01T05:00:00Z", "America/New_York")


def test_pecan_streets_whole_header(real_data, load):
    header = (real_data / "layouts" / "pecan-street-header.csv").read_text().strip()
    circuits = header.split(",")[2:]
    lines = [f"1,2018-01-01 00:{minute:02}:00-06{',1' * len(circuits)}" for minute in (0, 15, 30, 45)]
    table = load("\n".join([header, *lines]), "austin.csv").table()
    assert table.iloc[0].to_dict() == {"power": 3} | dict.fromkeys(circuits[:-2], 1)
