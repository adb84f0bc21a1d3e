"""Adding new rows to a client's readings."""

from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Mask
from fedload.errors import FedloadError
from fedload.series.readings import MAX_STEPS, Readings


class Correction(NamedTuple):
    time: int
    old: float
    new: float


class Merged(NamedTuple):
    readings: Readings
    added: int  # how many readings are new
    corrections: list[Correction]
    has_changed: bool  # whether any column differs from before


def merge(old: Readings, new: Readings) -> Merged:
    """A new value replaces an old one. An empty cell erases nothing. The meter stays that of `old`."""
    if new.step != old.step or (new.start - old.start) % old.step:
        raise FedloadError(f"its new rows do not lie on its steps of {old.meter.step}")
    start, end = min(old.start, new.start), max(old.end, new.end)
    if (end - start) // old.step > MAX_STEPS:
        raise FedloadError(f"its readings would span more than {MAX_STEPS:,} steps")
    before, after = old.between(start, end), new.between(start, end)
    columns, has_changed = dict(before.columns), False
    for name, values in after.columns.items():
        held = columns.get(name, np.full(len(values), np.nan))
        if (is_news := ~np.isnan(values) & ~are_equal(held, values)).any():
            columns[name], has_changed = np.where(is_news, values, held), True
    merged, was_read = Readings(old.meter, start, columns), ~np.isnan(before.power)
    rows = np.flatnonzero(was_read & (merged.power != before.power))
    corrections = zip(
        *(each.tolist() for each in (merged.times(rows), before.power[rows], merged.power[rows])), strict=True
    )
    added = int(np.count_nonzero(~was_read & ~np.isnan(merged.power)))
    return Merged(merged, added, [Correction(*each) for each in corrections], has_changed)


def are_equal(first: Floats, second: Floats) -> Mask:
    """A file holds nine digits of each value, so a smaller difference is none."""
    return np.isclose(first, second, rtol=1e-8, atol=0)
