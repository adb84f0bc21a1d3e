"""The inputs of a feeder's forecast. Every table has a row for each local day, and a column for each step."""

from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Indices, Mask
from fedload.series.gaps import mean_of_present, take

MEMORY_DAYS = 56


class Features(NamedTuple):
    usual: Floats  # The model corrects this, the mean of the last days at the same time.
    level: Floats  # one column, with the mean size of the last week's load
    inputs: Floats  # the features along a third axis, in the load's unit


def features_of(load: Floats, lead: int, weekdays: Indices) -> Features:
    """Each day is forecast from the load up to `lead` steps before its start. Holidays count as Sundays."""
    days, steps = load.shape
    hour = steps / 24
    # The first axis counts the earlier days that had been read when the forecast was made, the latest first.
    ages = (np.arange(steps) + lead) // steps + 1 + np.arange(MEMORY_DAYS)[:, None]
    earlier_day = np.arange(days)[:, None] - ages[:, None]
    earlier = take(load.ravel(), earlier_day * steps + np.arange(steps))
    is_read, earlier = ~np.isnan(earlier), np.nan_to_num(earlier)
    earlier_weekday, weekday = weekdays[np.maximum(earlier_day, 0)], weekdays[:, None]

    def mean(half_life: float, among: Mask | None = None) -> Floats:
        weights = 0.5 ** (np.arange(MEMORY_DAYS) / half_life)
        counted = is_read if among is None else is_read & among
        total = np.einsum("a,ads->ds", weights, counted)
        sums = np.einsum("a,ads->ds", weights, earlier if among is None else earlier * among)
        return np.asarray(sums / np.where(total, total, np.nan))

    usual, slow, is_alike = mean(7), mean(20), (earlier_weekday >= 5) == (weekday >= 5)
    day_type = np.nan_to_num(mean(20, is_alike) - slow)
    shapes = [mean(0.5) - usual, mean(2) - usual, slow - usual, mean(5, is_alike) - usual, day_type]
    shapes = [np.nan_to_num(each) for each in (*shapes, mean(28, earlier_weekday == weekday) - mean(28))]
    inputs = [*shapes, *(smooth(shape, 1.5 * hour) for shape in shapes), smooth(usual, 0.75 * hour) - usual]

    # The latest surprises say how the weather has turned. Their effect fades with the time ahead.
    origins = np.arange(days) * steps - lead
    level = _before(np.abs(load), origins, 7 * steps)
    level = np.where(np.isnan(level), mean_of_present(np.abs(usual), axis=1)[:, None], level) + 1e-9
    surprise, hours_ahead = load - usual - day_type, (np.arange(steps) + lead) / hour
    for hours in 1, 4, 12, 24, 72:
        recent = np.nan_to_num(_before(surprise, origins, max(round(hours * hour), 1)))
        fading = [np.exp(-hours_ahead / span) for span in (2, 8) if hours <= 4]
        inputs += [recent * each for each in (*fading, np.ones(steps), np.abs(usual) / level)]
    return Features(usual, level, np.nan_to_num(np.stack(inputs, axis=-1)))


def smooth(table: Floats, width: float) -> Floats:
    """A bell-shaped mean over about `width` steps on either side. A day's two ends are joined."""
    steps = table.shape[1]
    apart = np.abs(np.arange(steps) - np.arange(steps)[:, None])
    weights = np.exp(-0.5 * (np.minimum(apart, steps - apart) / width) ** 2)
    return np.asarray(np.einsum("ds,st->dt", table, weights / weights.sum(axis=0)))


def _before(table: Floats, origins: Indices, steps: int) -> Floats:
    """A column with the mean of the steps before each origin."""
    is_read = ~np.isnan(values := table.ravel())
    sums, counts = (np.concatenate([[0], np.cumsum(each)]) for each in (np.nan_to_num(values), is_read))
    end, start = np.maximum(origins, 0), np.maximum(origins - steps, 0)
    count = counts[end] - counts[start]
    return np.asarray((sums[end] - sums[start]) / np.where(count, count, np.nan))[:, None]
