"""What a home adds to its feeder's sum: how its load differs from what it last gave for that time of day.

The server adds the summed differences to its own total of the day before. So a home that is away stays in
the total with its last day's load, and the server never learns how large that is.
"""

import numpy as np

from fedload.basics import DAY, Floats, Indices, Mask

UNITS = 10_000  # A load of 1, in the data's unit, becomes this many whole units.
_LOW_BITS = 16  # Each value takes two words, so that 32,000 homes of any size can be added without wrapping.
MAX_UNITS = 2**40


def slots(start: int, count: int, step: int) -> Indices:
    """The time of day of each step, in steps since midnight UTC."""
    return (start // step + np.arange(count)) % (DAY // step)


def to_units(load: Floats) -> Indices:
    return np.round(np.clip(load * UNITS, -MAX_UNITS, MAX_UNITS)).astype(np.int64)


def differences(units: Indices, slot: Indices, is_given: Mask, last_day: Indices) -> tuple[Indices, Indices]:
    """Each step's difference, which is 0 where it is not given; and the new last day."""
    sent, last_day = np.zeros(len(units), np.int64), last_day.copy()
    for row in np.flatnonzero(is_given):
        sent[row], last_day[slot[row]] = units[row] - last_day[slot[row]], units[row]
    return sent, last_day


def totals(summed: Indices, slot: Indices, last_day: Indices) -> tuple[Indices, Indices]:
    """The inverse of `differences`, for the sum over the homes."""
    units, last_day = np.empty(len(summed), np.int64), last_day.copy()
    for row in range(len(summed)):
        units[row] = last_day[slot[row]] = last_day[slot[row]] + summed[row]
    return units, last_day


def to_words(units: Indices) -> Indices:
    return np.concatenate([units >> _LOW_BITS, units & (2**_LOW_BITS - 1)])


def from_words(words: Indices) -> Indices:
    high, low = np.split(words, 2)
    return (high << _LOW_BITS) + low
