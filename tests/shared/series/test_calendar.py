import os
import subprocess
import sys
from datetime import date
from importlib.resources import files

import pytest

from fedload.series.calendar import country_of, holiday_calendar


@pytest.mark.parametrize(
    ("zone", "country", "holiday"),
    [
        ("US/Eastern", "US", date(2024, 7, 4)),
        ("Asia/Calcutta", "IN", date(2024, 8, 15)),
        ("Europe/London", "GB-ENG", date(2024, 4, 1)),
        ("GB", "GB-ENG", date(2024, 8, 26)),
        ("Australia/Sydney", "AU-NSW", date(2024, 10, 7)),
        ("America/Vancouver", "CA-BC", date(2024, 8, 5)),
        ("Europe/Oslo", "NO", date(2024, 5, 17)),
        ("Iceland", "IS", date(2024, 6, 17)),
    ],
)
def test_a_zone_brings_its_holidays(zone, country, holiday):
    assert country_of(zone) == country
    assert holiday in holiday_calendar(country, range(2024, 2025))


def test_a_clock_that_many_countries_share_has_none():
    assert [country_of(zone) for zone in ("CET", "EST", "UTC", "UTC+01:00")] == [None] * 4


def test_the_hosts_zones_have_no_say(tmp_path):
    (tmp_path / "America").mkdir()
    (tmp_path / "America/Vancouver").write_bytes(files("tzdata").joinpath("zoneinfo/Asia/Tokyo").read_bytes())
    script = (
        "import pandas; from fedload.series.times import parse_timezone\n"
        "stamps = pandas.DatetimeIndex(['2020-01-01']).tz_localize(parse_timezone('America/Vancouver'))\n"
        "print(stamps.tz_convert('UTC')[0].hour)"
    )
    host = os.environ | {"PYTHONTZPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=host, text=True) == "8\n"
