"""A home's load with no gaps. A gap must not look like a fall in its feeder's load."""

from typing import NamedTuple

import numpy as np

from fedload.basics import DAY, Floats, Mask
from fedload.series.gaps import mean_of_present
from fedload.series.plausibility import find_implausible, without
from fedload.series.readings import Readings

HALF_LIFE_DAYS = 7
FIRST_DAYS = 14  # The time before a home's first reading is filled from this many days after it.


class Filled(NamedTuple):
    load: Floats
    is_real: Mask


def fill_gaps(readings: Readings, start: int, end: int) -> Filled:
    """Each step from `start` to `end`. A gap gets the home's usual load at that time on the days before."""
    cleaned = without(readings, find_implausible(readings, ()))
    first = min(start, readings.start) // DAY * DAY
    known = cleaned.between(first, end)
    steps_a_day = DAY // readings.step
    days = np.append(known.power, [np.nan] * (-len(known.power) % steps_a_day)).reshape(-1, steps_a_day)
    is_real = ~np.isnan(days)
    early = days[int(is_real.any(axis=1).argmax()) :][:FIRST_DAYS]
    usual = mean_of_present(early, axis=0)
    usual = np.where(np.isnan(usual), np.nan_to_num(mean_of_present(early.ravel(), axis=0)), usual)
    weight, load = np.zeros(steps_a_day), np.empty_like(days)
    for number, (day, is_read) in enumerate(zip(days, is_real, strict=True)):
        load[number] = np.where(is_read, day, usual)
        weight = np.where(is_read, weight * 0.5 ** (1 / HALF_LIFE_DAYS) + 1, weight)
        usual = usual + (load[number] - usual) / np.maximum(weight, 1)
    rows = slice(known.index(start), len(known.power))
    return Filled(load.ravel()[rows], is_real.ravel()[rows])
