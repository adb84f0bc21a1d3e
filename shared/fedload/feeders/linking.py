"""Rescaling a feeder's past to its present homes, so that one joining or leaving is no change of load."""

from itertools import pairwise

import numpy as np

from fedload.basics import DAY, Floats
from fedload.feeders.load import FeederLoad
from fedload.series.gaps import mean_of_present

WINDOW_DAYS = 7
MAX_SURPRISE = 3  # A step is put down to the homes if it is this many times the usual change between days.


def linked(load: FeederLoad) -> Floats:
    """The server knows no home's size, so it takes each to be average unless the sum shows otherwise."""
    values, steps_a_day = load.values, DAY // load.step
    ends = [*(each.start for each in load.stretches[2:]), load.end]
    for (before, after), end in zip(pairwise(load.stretches), ends, strict=False):
        cut, ratio = (after.start - load.start) // load.step, after.homes / before.homes
        earlier = _daily_sizes(values[cut % steps_a_day : cut], steps_a_day)
        later = _daily_sizes(values[cut : (end - load.start) // load.step], steps_a_day)[:WINDOW_DAYS]
        if len(earlier) > WINDOW_DAYS and len(later):
            observed = later.mean() / earlier[-WINDOW_DAYS:].mean()
            weeks = np.lib.stride_tricks.sliding_window_view(earlier[:-1], WINDOW_DAYS).mean(axis=1)
            usual_change = np.sqrt(np.mean(np.log(earlier[WINDOW_DAYS:] / weeks)[-8 * WINDOW_DAYS :] ** 2))
            ratio = observed if abs(np.log(observed / ratio)) > MAX_SURPRISE * usual_change else ratio
        values[:cut] *= ratio
    return values


def _daily_sizes(values: Floats, steps_a_day: int) -> Floats:
    days = values[: len(values) // steps_a_day * steps_a_day].reshape(-1, steps_a_day)
    sizes = mean_of_present(np.abs(days), axis=1)
    return np.compress(sizes > 0, sizes)
