"""Made-up files in the layouts of real portals. `exports/cases.json` has their true values, and the answers
that their owners would give.
"""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fedload.errors import FedloadError
from fedload_lab.cli import app
from tests.support.imports import import_paths

EXPORTS = Path(__file__).with_name("exports")
CASES = json.loads((EXPORTS / "cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"].partition("/")[0])
def test_it_imports_rightly_by_answering_what_is_asked(case, tmp_path):
    arguments, answers = (
        ["import", str(EXPORTS / case["file"]), "--out", str(tmp_path)],
        list(case["answers"].items()),
    )
    while error := CliRunner().invoke(app, arguments).exception:
        assert isinstance(error, FedloadError)
        asked = [words for option, words in answers if option in str(error)]
        assert asked, error
        arguments += asked[0]
        answers = [answer for answer in answers if answer[1] != asked[0]]
    [file] = tmp_path.glob("*/readings.csv")
    table = pd.read_csv(file, index_col="time", parse_dates=True)
    true = pd.Series(case["power"], pd.date_range(case["first_hour"], periods=len(case["power"]), freq="h"))
    assert len(true) - 1 <= len(table)
    np.testing.assert_allclose(table.power, true[table.index], atol=case["tolerance"])
    assert not set(case["not_inputs"]) & set(table)


def test_rows_that_say_kw_cannot_be_taken_as_kwh(tmp_path):
    with pytest.raises(FedloadError, match="in kW, but --unit says kWh"):
        import_paths(tmp_path, EXPORTS / "esb-hdf" / "hdf.csv", timezone="Europe/Dublin", unit="kWh")


def feed(name):
    return gzip.decompress((EXPORTS / "green-button" / f"{name}.xml.gz").read_bytes()).decode()


def kilowatts(text, block):
    return [
        int(value) / 1000
        for value in re.findall(r"value>(-?\d+)<", text.split("<espi:IntervalBlock>")[block + 1])
    ]


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("net-and-reverse", 0),
        ("forward-reverse-net", 1),
        ("with-gas", 0),
        ("with-register", 0),
        ("no-time-period", 0),
    ],
)
def test_green_button_gives_the_one_block_that_is_the_net_load(load, name, block):
    imported = load(feed(name), "home.xml")
    assert (imported.start(), imported.power()) == ("2024-07-01T04:00:00Z", kilowatts(feed(name), block))


def test_green_button_with_only_a_register(load):
    text = feed("with-register").replace("<espi:commodity>1", "<espi:commodity>7", 1)
    assert load(text, "home.xml").power() == pytest.approx(np.diff(kilowatts(text, 1)))


@pytest.mark.parametrize(
    ("changes", "timezone", "country"),
    [
        ({}, "America/New_York", None),
        ({"<espi:uom>": "<espi:currency>124</espi:currency><espi:uom>"}, "America/Toronto", "CA-ON"),
        ({"<espi:uom>": "<espi:currency>840</espi:currency><espi:uom>"}, "America/New_York", "US"),
        ({"328E2000": "3E0E2000", "B40E2000": "AE0E3000", "-18000": "3600"}, "Europe/Berlin", None),
        ({"328E2000": "FFFFFFFF"}, "UTC-05:00", None),
    ],
)
def test_green_buttons_daylight_rule_is_decoded_and_no_country_is_assumed(load, changes, timezone, country):
    text = feed("other-daylight-rule")
    for old, new in changes.items():
        text = text.replace(old, new)
    meter = load(text, "home.xml").meter()
    assert (meter["timezone"], meter.get("country")) == (timezone, country)


def test_a_daylight_rule_that_no_known_zone_has_needs_a_zone(load):
    with pytest.raises(FedloadError, match="Add --timezone"):
        load(feed("other-daylight-rule").replace("328E2000", "540E2000"), "home.xml")
