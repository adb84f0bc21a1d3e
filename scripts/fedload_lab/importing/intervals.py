"""Works out how long each reading lasts, from the stamps alone."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedload.basics import DAY, HOUR, Indices, Mask

_ODD_RUN = 3  # This many equal gaps in a row show another interval, and are not chance.


def usual_gap(times: NDArray[Any]) -> int:
    """The most common gap between sorted, distinct times, or 0 with fewer than two times.

    A tie goes to the shortest gap that divides a day.
    """
    gaps, counts = np.unique(np.diff(times), return_counts=True)
    return int(gaps[np.lexsort([-gaps, DAY % gaps == 0, counts])[-1]]) if gaps.size else 0


def most_common(values: NDArray[Any]) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def without_jitter(times: Indices) -> Indices:
    """Rounds stamps to the minute, since a logger may be seconds off. Readings closer than that are kept."""
    distinct = np.unique(times)
    if len(distinct) < 2 or np.median(np.diff(distinct)) < 55:
        return times
    return (times + 30) // 60 * 60


def find_durations(times: Indices, usual: int, at_end: bool, dropped: Counter[str]) -> tuple[Indices, Mask]:
    """Each reading's length, and whether to trust it, for two or more sorted, distinct stamps.

    A meter may change its interval. An interval is accepted once it has held for a day; if none does,
    `usual` is taken. A shorter stretch at another interval could as well be missing rows, and the two cases
    give different power.
    """
    gaps = np.diff(times)
    starts = np.flatnonzero(np.diff(gaps, prepend=-1))
    lengths = np.diff(starts, append=len(gaps))
    run_length = np.repeat(lengths, lengths)
    settled = (run_length * gaps >= DAY) & (gaps <= HOUR)
    interval = pd.Series(gaps).where(settled).ffill().bfill().fillna(usual).to_numpy(np.int64)
    odd = (run_length >= _ODD_RUN) & (gaps != interval)

    def by_reading(by_gap: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([by_gap[:1], by_gap] if at_end else [by_gap, by_gap[-1:]])

    durations, at_odd_interval = by_reading(interval), by_reading(odd)
    on_grid = np.zeros(len(times), bool)
    for duration in np.unique(durations):
        phases = times[durations == duration] % duration
        on_grid[durations == duration] = phases == most_common(phases)
    dropped["off the grid"] += int((~on_grid).sum())
    dropped["briefly at another interval"] += int((on_grid & at_odd_interval).sum())
    return durations, on_grid & ~at_odd_interval


def near_the_rest(times: Indices) -> Mask:
    """False for a few stamps that lie a year from all others, as after a clock's reset to 1970."""
    cluster = np.concatenate([[0], np.cumsum(np.diff(times) > 365 * DAY)])
    sizes = np.bincount(cluster)
    keep: Mask = sizes[cluster] > 0.05 * sizes.max()
    return keep
