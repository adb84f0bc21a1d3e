"""Made-up homes in Berlin, whose load rises with a temperature that is known in advance."""

import numpy as np

from fedload.series.readings import write_readings
from tests.support.fleets import NAMES, START, daily_load, make_readings

HOURS = 1200


def write_homes(folder, change=lambda name, power: power, start=START):
    """One home exports, and one has gaps."""
    heat = np.repeat(np.random.default_rng(9).normal(0, 1, HOURS // 12 + 1), 12)[:HOURS].round(2)
    for seed, name in enumerate(NAMES):
        power = (daily_load(seed, HOURS) * (1 + 0.3 * heat) - (name == "home-2")).round(3)
        if name == "home-3":
            power[300:340] = power[1000:1003] = np.nan
        readings = make_readings(change(name, power), start, "1h", "Europe/Berlin", ("heat",), heat=heat)
        write_readings(folder / name, readings)
    return folder


def changed_from(step):
    return lambda name, power: np.where(np.arange(HOURS) >= step, 3 * power + 1, power)
