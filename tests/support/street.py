"""Made-up homes on one London feeder, from January until after the clocks go forward."""

from dataclasses import replace

import numpy as np

from fedload.series.readings import write_readings
from tests.support.fleets import HOUR, START, daily_load, make_readings

DAY = 24 * HOUR
DAYS = 104  # The last day is 13 April 2024, and the clocks change on 31 March.
HOMES = tuple(f"home-{number}" for number in range(1, 8))
SMALL = {
    "model.name": "linear",
    "model.lookback": "14d",
    "model.features": ["recent", "habits"],
    "training.rounds": 1,
    "personalization.epochs": [1],
    "data.test_clients": [],
}
SMALL_OPTIONS = [f"--set={key}={value}" for key, value in SMALL.items()]


def street_readings(name, first_day=0, last_day=DAYS, feeder="elm", factor=1):
    weather = 1 + 0.15 * np.sin(np.arange(24 * DAYS) / 90)
    power = (factor * weather * daily_load(int(name[5:]), 24 * DAYS)).round(3)
    readings = make_readings(power, timezone="Europe/London").between(
        START + first_day * DAY, START + last_day * DAY
    )
    return replace(readings, meter=readings.meter.on_feeder(feeder, 17.0))


def write_street(folder, homes=HOMES, **span):
    for name in homes:
        write_readings(folder / name, street_readings(name, **span))
    return folder
