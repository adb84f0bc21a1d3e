"""Summaries of the steps before each origin. Entry i covers the steps before i; gaps are passed over."""

import numpy as np

from fedload.basics import Floats


def trailing_mean(values: Floats, steps: int) -> Floats:
    present = ~np.isnan(values)
    sums, counts = (
        np.concatenate([[0], np.cumsum(part)]) for part in (np.where(present, values, 0), present)
    )
    first = np.maximum(np.arange(len(sums)) - steps, 0)
    count = counts - counts[first]
    means: Floats = (sums - sums[first]) / np.where(count, count, np.nan)
    return means


def trailing_max(values: Floats, steps: int) -> Floats:
    """The maximum of the `steps` values before each entry. Each pass doubles the span that is covered."""
    highest, covered = np.concatenate([[np.nan], values]), 1
    while covered < min(steps, len(highest)):
        shift = min(covered, steps - covered)
        highest[shift:] = np.fmax(highest[shift:], highest[:-shift])
        covered += shift
    return highest


def trailing_min(values: Floats, steps: int) -> Floats:
    return -trailing_max(-values, steps)
