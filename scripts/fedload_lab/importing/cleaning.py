"""Values that are not what they seem: sentinels, repeats, conflicts and register readings."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from fedload.basics import Floats, Mask

# Stands for a value that was there and cannot be used. Unlike an empty cell, it never counts as zero.
SPOILED = np.inf

_SENTINELS = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32768]
_SENTINELS += [9999, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1]


def sentinels_in(values: Floats, named: Iterable[str]) -> Mask:
    """A usual sentinel counts as one unless real values come near it: -99 W can be a net load."""
    suspect = np.isin(values, _SENTINELS)
    if suspect.any():
        others = values[~suspect & ~np.isnan(values)]
        low, high = others.min(initial=0), others.max(initial=0)
        suspect &= (values < 2 * low) | (values > 2 * high)
    for word in named:
        with suppress(ValueError):
            suspect |= values == float(word.replace(",", "."))
    return suspect


def merge_repeats(rows: pd.DataFrame, counted: list[str], dropped: Counter[str]) -> pd.DataFrame:
    """One row for each time, in order. Where rows disagree, nothing says which is right: none is kept."""
    if rows.index.is_unique:
        return rows.sort_index()
    groups = rows.groupby(level=0)
    low, high, copies = groups.min(), groups.max(), groups.count()[counted]
    agree = (high == low) | ((high - low).abs() <= 1e-9 * low.abs())
    dropped["repeated"] += int((copies - 1).where(agree[counted], 0).max(axis=1).sum())
    dropped["conflicting"] += int(copies.where(~agree[counted], 0).max(axis=1).sum())
    return low.where(agree | low.isna(), SPOILED)


def looks_cumulative(values: Floats) -> bool:
    """Load falls about as often as it rises. A register falls only when it is reset, or drops out to 0."""
    changes = np.diff(values[np.abs(values) > 0])
    rises, falls = changes[changes > 0], np.count_nonzero(changes < 0)
    if not falls:  # one that counts whole kWh may rise just twice in a day
        return len(rises) >= (2 if len(changes) >= 24 else 8)
    # The same rise at every step, with a regular fall, is a sawtooth made for a trial.
    is_sawtooth = len(np.unique(rises.round(6))) == 1 and changes.all()
    return bool(falls <= len(rises) / (100 if is_sawtooth else 8))


def register_differences(register: Floats) -> Floats:
    """From each reading to the next. Unknown across a reset, and throughout a dropout."""
    changes = np.diff(register, append=np.nan).round(9)
    falls = changes < 0
    before_fall = pd.Series(register).where(falls).ffill().to_numpy()
    # After a reset a register climbs. After a dropout it leaps back to where it was.
    leaps = (register < before_fall / 2) & (register + changes >= before_fall)
    before_leap = pd.Series(leaps[::-1]).groupby(np.cumsum(falls)[::-1]).cummax().to_numpy()[::-1]
    return np.where(falls | before_leap, np.nan, changes)
