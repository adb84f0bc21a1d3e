"""What a series read at the same time on the local clock, on each of the days before."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fedload.basics import Floats, Indices, Tensor


class Days(NamedTuple):
    """Readings on earlier days, the latest first on the last axis. A gap is 0 in `values` and `present`."""

    values: Tensor
    present: Tensor

    def mean(self, weights: Tensor) -> Tensor:
        """The weighted mean over the days, or NaN where no day with any weight has a reading."""
        total = dot(self.present, weights)
        return np.asarray(dot(self.values, weights) / np.where(total > 0, total, np.nan), np.float32)

    def day(self, back: int) -> Tensor:
        last = min(back, self.values.shape[-1]) - 1
        return np.where(self.present[..., last] > 0, self.values[..., last], np.float32(np.nan))

    def percentiles(self, percents: Iterable[int], days: int) -> Iterator[Tensor]:
        """The reading at each rank among the latest `days` days, or NaN where none has a reading."""
        present = self.present[..., :days]
        ranked = np.sort(np.where(present > 0, self.values[..., :days], np.float32(np.nan)), axis=-1)
        last = np.maximum(present.sum(axis=-1, keepdims=True) - 1, 0)
        for percent in percents:
            yield np.take_along_axis(ranked, np.rint(last * percent / 100).astype(int), -1)[..., 0]


class PastDays:
    """A series indexed by day and time of day.

    Positions count steps on the local clock, so daylight saving does not shift the time of day.
    """

    def __init__(self, values: Floats, positions: Indices, steps_a_day: int, days: int, ahead: int) -> None:
        self._steps_a_day = steps_a_day
        self._last_day = (int(positions.max()) + ahead) // steps_a_day + 1
        self._length = self._last_day - int(positions.min()) // steps_a_day + days + 3
        table = np.full((steps_a_day, self._length), np.nan, np.float32)
        # Where the clock repeats an hour, the first is kept, since the second may lie after an origin.
        distinct, first = np.unique(positions, return_index=True)
        table[distinct % steps_a_day, self._last_day - distinct // steps_a_day] = values[first]
        parts = np.nan_to_num(table), (~np.isnan(table)).astype(np.float32)
        self._windows = [sliding_window_view(part, days, axis=1) for part in parts]

    def before(self, positions: Indices, origins: Indices) -> Days:
        """Earlier days' readings at each position's time of day, from the latest one before its origin."""
        days_back = np.maximum((positions - origins) // self._steps_a_day, 0) + 1
        day, slot = np.divmod(positions, self._steps_a_day)
        start = np.minimum(self._last_day - day + days_back, self._windows[0].shape[1] - 1)
        return Days(*(windows[slot, start] for windows in self._windows))

    def means(self, positions: Indices, weights: Tensor) -> Tensor:
        """Like `before(positions, positions).mean(weights)`, with no copy of the days for each position."""
        day, slot = np.divmod(positions, self._steps_a_day)
        means: Tensor = Days(*self._windows).mean(weights)[slot, self._last_day - day + 1]
        return means


def dot(first: Tensor, second: Tensor) -> Tensor:
    """The dot product over the days. It avoids BLAS, whose order of summing may depend on its threads."""
    product: Tensor = np.einsum("...k,...k->...", first, second)
    return product
