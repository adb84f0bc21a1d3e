import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.errors import FedloadError
from fedload.series.readings import read_readings, write_readings
from tests.support.fleets import START, make_readings


def test_the_file_is_as_documented(tmp_path):
    write_readings(tmp_path / "a", make_readings([0.5, np.nan, -1.25], oven=[1, 0, np.nan]))
    assert (tmp_path / "a" / "readings.csv").read_text() == (
        "time,power,oven\n2024-01-01T00:00:00Z,0.5,1\n2024-01-01T01:00:00Z,,0\n2024-01-01T02:00:00Z,-1.25,\n"
    )


@given(st.lists(st.none() | st.integers(-(10**8), 10**8), min_size=1, max_size=50))
def test_watts_survive_the_disk(tmp_path_factory, watts):
    power = np.array(watts, float) / 1000
    folder = tmp_path_factory.mktemp("readings") / "a"
    write_readings(folder, make_readings(power))
    read = read_readings(folder)
    np.testing.assert_array_equal(read.power, power)
    assert read.start == START


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("meter.json", '"format": 1', '"format": 3', "reads up to format 2, not 3"),
        ("meter.json", "UTC", "Mars/Olympus", "not a time zone"),
        ("readings.csv", "T01", "T05", "is not 1h after the row above"),
        ("readings.csv", "Z,2", "Z,two", "'two'"),
        ("readings.csv", "Z,2", "Z,inf", "finite"),
        ("readings.csv", "Z,2", ",2", "line 3 needs a UTC stamp"),
        ("readings.csv", "power", "load", "must start with time,power"),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, file, old, new, message):
    write_readings(tmp_path / "a", make_readings([1, 2, 3]))
    path = tmp_path / "a" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(FedloadError, match=message):
        read_readings(tmp_path / "a")
