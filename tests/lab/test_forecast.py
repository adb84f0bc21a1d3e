"""`fedload forecast` gives the right forecast, or stops with the cause."""

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload_lab.importing.options import ImportOptions
from tests.support.runs import next_forecast, run_unreported


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    settings = {"baselines": [], "model.band": True}
    return run_unreported(
        "frugal", data=fleet, settings=settings, out=tmp_path_factory.mktemp("runs") / "run"
    )


@pytest.fixture
def power(fleet):
    return pd.read_csv(fleet / "home-1" / "readings.csv", index_col="time", parse_dates=True).power


@pytest.fixture
def forecast(run, tmp_path):
    def forecast(power, **options):
        """Its time, its value and its warnings."""
        power.rename("power").rename_axis("time").to_csv(file := tmp_path / "latest.csv")
        table = next_forecast(run.folder, "home-1", file, ImportOptions(**options), (warnings := []).append)
        return table.time[0], table.forecast[0], " ".join(warnings)

    return forecast


def followed_by(power, *hours, value=np.nan):
    return pd.concat([power, pd.Series(value, power.index[-1] + pd.to_timedelta(hours, "h"))])


@pytest.mark.parametrize("back", [1, 72])
def test_a_glitch_is_passed_over_and_named(forecast, power, back):
    time, clean, silence = forecast(power)
    power.iloc[-back] = 10_000
    assert forecast(power)[:2] == (time, pytest.approx(clean, rel=0.15))
    assert ("10,000 kW at" in forecast(power)[2], silence) == (True, "")


@pytest.mark.parametrize(("factor", "unit"), [(1000, "W"), (0.001, "MW")])
def test_another_unit_is_noticed(forecast, power, factor, unit):
    with pytest.raises(FedloadError, match="Give their unit with --unit"):
        forecast(factor * power)
    if unit == "W":
        assert forecast(factor * power, unit=unit)[1] == pytest.approx(forecast(power)[1])


def test_a_unit_that_changes_within_the_file_is_noticed(forecast, power):
    power.iloc[:-200] *= 1000
    with pytest.raises(FedloadError, match="a week of its readings averages"):
        forecast(power)


def test_a_file_that_leaves_out_the_last_weeks_gets_a_warning(forecast, power):
    assert "has 10 days of readings" in forecast(power[-240:])[2]


def test_a_running_total_is_noticed(forecast, power):
    register = followed_by(power, 1, value=0).shift(fill_value=0).cumsum()
    with pytest.raises(FedloadError, match="Add --cumulative"):
        forecast(register)
    assert forecast(register, unit="kWh", cumulative=True)[:2] == pytest.approx(forecast(power)[:2])


def test_empty_rows_that_are_overdue_stop_it_and_those_for_the_future_do_not(forecast, power):
    with pytest.raises(FedloadError, match=r"last reading is at 2024-01-30T23:00:00Z, and \d+ later steps"):
        forecast(followed_by(power, *range(1, 201)))
    live = power.set_axis(pd.date_range(end=pd.Timestamp.now("UTC").floor("h"), periods=len(power), freq="h"))
    assert forecast(followed_by(live, *range(1, 201))) == forecast(live)


@pytest.mark.parametrize("hours", [[72], [2500], [2500, 2501, 2502, 2503]])
def test_a_stray_row_does_not_move_it(forecast, power, hours):
    with pytest.raises(FedloadError, match=r"stray row|Too few readings"):
        forecast(followed_by(power, *hours, value=1.0))


def test_it_needs_three_days(forecast, power):
    assert forecast(power[-72:])[0] == forecast(power)[0]
    for count in 2, 71:
        with pytest.raises(FedloadError, match=f"needs 72 .* there are {count}"):
            forecast(power[-count:])
