"""Indexing, filling and averaging a series that has gaps."""

import numpy as np

from fedload.basics import Floats, Indices


def take(values: Floats, indices: Indices) -> Floats:
    """Like `values[indices]`, but NaN beyond either end."""
    inside = (indices >= 0) & (indices < len(values))
    return np.where(inside, values.take(indices, mode="clip"), np.nan)


def fill_forward(values: Floats, max_gap: int) -> Floats:
    """Repeat a reading into the first steps of a gap. Later readings are never used."""
    positions = np.arange(len(values))
    latest = np.maximum.accumulate(np.where(np.isnan(values), -1, positions))
    return np.where(positions - latest <= max_gap, take(values, latest), np.nan)


def mean_of_present(values: Floats, axis: int) -> Floats:
    """Like `np.nanmean`, without its warning where all are missing."""
    count = np.count_nonzero(~np.isnan(values), axis=axis)
    mean: Floats = np.nansum(values, axis=axis) / np.where(count, count, np.nan)
    return mean
