"""One bad reading or one odd home must not decide a result. The fleet is 8 weeks of six real homes."""

import re

import pandas as pd
import pytest

from tests.support.commands import CHECKOUT, fedload, summary_of

pytestmark = pytest.mark.slow
HOURS = 8 * 168
QUICK = ["--set", "training.rounds=5", "--set", "model.hidden=[8]", "--set", "personalization.epochs=[2]"]


def homes(hours=HOURS):
    return pd.read_csv(CHECKOUT / "examples" / "homes.csv", index_col="time", parse_dates=True)[:hours]


def run_on(table, folder):
    """What the import and the run print, and each client's RMSE by method."""
    table.to_csv(folder / "homes.csv")
    zone = ["--unit", "kWh", "--timezone", "America/Los_Angeles"]
    imported = fedload("import", folder / "homes.csv", *zone, "--out", folder / "data")
    printed = fedload("run", "--data", folder / "data", "--no-report", "--out", folder / "run", *QUICK)
    errors = pd.read_csv(folder / "run/metrics.csv").pivot(index="client", columns="method", values="rmse")
    return imported, printed, errors


def outcomes(printed):
    return re.findall(r"^Federation (?:is \S+ )?(better than|worse than|ties with) ([a-z ]+)", printed, re.M)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    _, printed, errors = run_on(homes(), folder := tmp_path_factory.mktemp("clean"))
    return outcomes(printed), errors, summary_of(folder / "run")["periods"]


@pytest.mark.parametrize("row", [400, 1000, 1200])
def test_a_glitch_in_any_period_changes_nothing_and_is_named(clean, tmp_path, row):
    table = homes()
    table.iloc[row, 1] = 10_000
    imported, printed, errors = run_on(table, tmp_path)
    pd.testing.assert_frame_equal(errors, clean[1], rtol=0.02)
    assert outcomes(printed) == clean[0] != []
    stamp = f"10,000 kW at {table.index[row] + pd.Timedelta(hours=8):%Y-%m-%dT%H}"
    assert f"house-02: {stamp}" in imported
    assert f"house-02 read {stamp}" in printed
    assert ",10000\n" in (tmp_path / "data/house-02/readings.csv").read_text()


def test_three_more_weeks_of_one_home_change_nothing(clean, tmp_path):
    table = homes(HOURS + 3 * 168)
    table.iloc[HOURS:, 1:] = None
    imported, printed, errors = run_on(table, tmp_path)
    pd.testing.assert_frame_equal(errors, clean[1])
    assert summary_of(tmp_path / "run")["periods"] == clean[2]
    assert all("outside the span that most clients share: house-01" in text for text in (imported, printed))


def test_a_home_whose_clock_is_a_year_off_is_left_out(clean, tmp_path):
    table = homes()
    moved = table.pop("house-02").shift(365, "D")
    _, printed, errors = run_on(pd.concat([table, moved], axis=1, sort=True), tmp_path)
    assert (len(errors), summary_of(tmp_path / "run")["periods"]) == (5, clean[2])
    assert "house-02: has readings from another time" in printed
    assert "5 of 6 clients" in printed


def test_a_site_a_thousand_times_larger_leaves_the_verdict(clean, tmp_path):
    table = homes()
    table["house-09"] *= 1000
    _, printed, _ = run_on(table, tmp_path)
    assert outcomes(printed) == clean[0] != []
    assert "Implausible" not in printed
