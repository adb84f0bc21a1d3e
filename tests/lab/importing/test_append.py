"""`fedload import --append`, and the table of feeders."""

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload.series.readings import read_meter, read_readings
from fedload_lab.importing import staging
from fedload_lab.importing.appending import append_files
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.writing import import_files
from fedload_lab.runs.dataset import DataSet
from tests.support.commands import fedload, on_a_device
from tests.support.fleets import daily_load

OPTIONS = ImportOptions(unit="kW", timezone="Europe/London")
TIMES = pd.date_range("2024-10-20", periods=240, freq="h", tz="UTC", name="time")
TABLE = pd.DataFrame({f"MAC00000{seed}": daily_load(seed, 240) for seed in (1, 2, 3)}, TIMES)


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="new.csv"):
        table.to_csv(tmp_path / name)
        return tmp_path / name

    return saved


@pytest.fixture
def homes(saved, tmp_path):
    import_files([saved(TABLE.iloc[:100, :2], "old.csv")], tmp_path / "homes", OPTIONS)
    return tmp_path / "homes"


@pytest.mark.parametrize("first", [0, 80, 100])
def test_appending_gives_what_one_import_of_everything_gives(homes, saved, tmp_path, first):
    whole = TABLE.copy()
    whole.iloc[:first, 2] = np.nan
    import_files([saved(whole, "whole.csv")], tmp_path / "whole", OPTIONS)
    folder = (homes / "MAC000001").stat().st_ino
    appended = append_files([saved(TABLE[first:])], homes, ImportOptions(unit="kW"))
    assert contents(homes) == contents(tmp_path / "whole")
    assert (appended.new_clients, appended.added["MAC000001"], appended.corrections) == (
        ["MAC000003"],
        140,
        {},
    )
    assert (homes / "MAC000001").stat().st_ino == folder  # A container keeps its mount.


def test_a_corrected_value_is_reported_and_an_empty_cell_erases_nothing(homes, saved):
    table = TABLE.iloc[90:110, :2].copy()
    table.iloc[2, 0], table.iloc[3, 0] = 7.25, np.nan
    printed = fedload("import", saved(table), "--append", "--out", homes, "--unit", "kW")
    assert f"MAC000001, in kW: 2024-10-23T20:00:00Z from {TABLE.iloc[92, 0]} to 7.25." in printed
    assert read_readings(homes / "MAC000001").power[92:94].tolist() == [7.25, TABLE.iloc[93, 0]]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table * [1, 1000], "1000 times as large"),
        (lambda table: table.assign(MAC000002=table.MAC000002.shift(1)), "moved by 1h"),
        (lambda table: table.shift(freq="30min"), "do not lie on its steps"),
        (lambda table: table.shift(freq=pd.Timedelta(days=20_000)), "in the future"),
    ],
)
def test_one_bad_client_stops_all(homes, saved, spoil, message):
    before = contents(homes)
    with pytest.raises(FedloadError, match=message):
        append_files([saved(spoil(TABLE.iloc[60:, :2]))], homes, ImportOptions(unit="kW", stamps="start"))
    assert contents(homes) == before


def test_an_append_that_is_killed_after_its_commit_is_completed(homes, saved, monkeypatch):
    def replace_only_one(new, old):
        new.replace(old)
        raise KeyboardInterrupt

    monkeypatch.setattr(staging, "_replace", replace_only_one)
    with pytest.raises(KeyboardInterrupt):
        append_files([saved(TABLE)], homes, OPTIONS)
    monkeypatch.undo()
    assert [len(read_readings(each).power) for each in DataSet.open(str(homes)).folders.values()] == [240] * 3


@pytest.mark.parametrize(
    "text",
    [
        "time,power\n2024-10-27T00:00:00Z,1.5\n2024-10-27T01:00:00Z,2\n",
        "\ufeffMy meter\r\n\r\nTime;Power\r\n2024-10-27 01:00;1,5\r\n;\r\n2024-10-27 01:00;2\r\n",
        'time\tpower\n2024-10-27T01:00:00+00:00\t2\n"2024-10-27T01:00+01:00"\t1.50\n',
    ],
)
def test_a_device_appends_a_plain_file_without_pandas(homes, tmp_path, text):
    (file := tmp_path / "today.csv").write_text(text, newline="")
    done = on_a_device("import", file, "--append", "--out", homes / "MAC000001")
    assert "New readings: 2," in done.stdout, done.stderr
    np.testing.assert_array_equal(read_readings(homes / "MAC000001").power[167:], [np.nan, 1.5, 2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2024-10-27 01:00,1", "shows 2024-10-27 01:00 twice"),
        ("2024-10-27T01:15Z,1", "not the start of one of the meter's 1h steps"),
        ("27/10/2024 05:00,1", "line 2 needs a time"),
        ("2024-10-27,25.1", "line 2 needs a time"),
        ("2014-10-27T01:00Z,1", "far from all the others"),
        ("2024-10-27T01:00Z,1500", "states no unit"),
        ('2024-10-27T01:00Z,"1,500"', "line 2 needs a number"),
    ],
)
def test_a_device_names_what_is_wrong_with_a_plain_file(homes, tmp_path, rows, message):
    (file := tmp_path / "today.csv").write_text(f"time,power\n{rows}\n")
    done = on_a_device("import", file, "--append", "--out", homes / "MAC000001")
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
        done.stderr
    )


def test_feeders_come_from_a_table_or_a_column(homes, saved, tmp_path):
    (table := tmp_path / "feeders.csv").write_text(
        "Grid\n\nFeeder;Client;Rating (MW)\nElm St;mac000001;0,25\nB;x;\n"
    )
    assert "also names x" in fedload("import", "--append", "--feeders", table, "--out", homes)
    first, second = (read_meter(homes / name) for name in ("MAC000001", "MAC000002"))
    assert (first.feeder[:7], first.rating, first.format, second.feeder, second.format) == (
        "Elm-St-",
        250,
        2,
        None,
        1,
    )

    long = TABLE.melt(var_name="meter", value_name="kW", ignore_index=False)
    long["line"] = np.where(long.meter == "MAC000002", 7, 8)
    import_files([saved(long)], tmp_path / "long", ImportOptions(feeder_column="line"))
    assert [read_meter(each).feeder for each in sorted((tmp_path / "long").iterdir())] == ["8", "7", "8"]
    assert list(read_readings(tmp_path / "long" / "MAC000001").columns) == ["power"]
    long.iloc[0, -1] = 7
    with pytest.raises(FedloadError, match="MAC000001 is on both"):
        import_files([saved(long)], None, ImportOptions(feeder_column="line"))


def test_a_rating_belongs_to_its_feeder(homes, tmp_path):
    def assigned(text):
        (table := tmp_path / "feeders.csv").write_text(text)
        append_files([], homes, ImportOptions(feeders=table))
        return [(meter.feeder, meter.rating) for meter in map(read_meter, sorted(homes.iterdir()))]

    assert assigned("client,feeder,rating\nMAC000001,a,12\nMAC000002,b,3\n") == [("a", 12), ("b", 3)]
    assert assigned("client,feeder\nMAC000002,a\n") == [("a", 12), ("a", 12)]
    assert assigned("client,feeder,rating\nMAC000001,a,30\n") == [("a", 30), ("a", 30)]
    assert assigned("client,feeder\nMAC000001,#N/A\n") == [(None, None), ("a", 30)]
    with pytest.raises(FedloadError, match="differ only in case"):
        assigned("client,feeder\nMAC000001,A\n")


def test_tomorrows_weather_can_be_appended_alone(homes, saved):
    weather = saved(pd.DataFrame({"Temperature": np.arange(130.0)}, TIMES[:130]), "weather.csv")
    append_files([], homes, ImportOptions(weather=weather, known_ahead=("Temperature",)))
    readings = read_readings(homes / "MAC000002")
    assert (readings.meter.known_ahead, readings.columns["temperature"][-1]) == (("temperature",), 129)
    assert np.isnan(readings.power).sum() == 30
