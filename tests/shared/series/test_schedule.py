"""Issue times and calendar days, against pandas."""

import numpy as np
import pandas as pd
import pytest

from fedload.series.schedule import Schedule
from tests.support.fleets import make_layout, make_readings


@pytest.mark.parametrize("zone", ["Europe/London", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"])
@pytest.mark.parametrize("issue", ["00:00", "01:30", "10:00", "23:45"])
def test_a_year_has_one_forecast_for_each_calendar_day(zone, issue):
    stamps = pd.date_range("2024-01-01", "2025-01-05", freq="15min", tz="UTC").tz_convert(zone)
    seconds = pd.Timedelta(f"{issue}:00").seconds
    layout = make_layout(0, 1, 2, 3, step=900, horizon=100, issue=seconds)
    schedule = Schedule(make_readings(np.ones(len(stamps)), step="15min", timezone=zone), layout)
    origins = schedule.issued(np.arange(len(stamps)))[:366]
    dates = stamps.tz_localize(None).normalize()
    targets, is_covered = schedule.targets(origins), schedule.is_covered(origins)
    assert set(np.diff(targets[is_covered])) == {1}
    for origin, steps, covered in zip(origins, targets, is_covered, strict=True):
        np.testing.assert_array_equal(
            steps[covered], np.flatnonzero(dates == dates[origin] + pd.Timedelta("1D"))
        )
    # Only a clock that skips the issue time moves it.
    assert (stamps[origins].strftime("%H:%M") != issue).sum() <= 1


def test_an_issue_time_within_a_step_uses_only_the_steps_that_have_ended():
    layout = make_layout(0, 1, 2, 3, horizon=25, issue=10 * 3600 + 1800)
    assert Schedule(make_readings(np.ones(48)), layout).issued(np.arange(48)).tolist() == [10, 34]
