"""Values that are not what they seem: sentinels, repeats, conflicts and register readings."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from fedload.basics import Floats, Mask

# This marks a value that was present but is unusable. Unlike an empty cell, it never counts as zero.
SPOILED = np.inf

_SENTINELS = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32768]
_SENTINELS += [9999, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1]


def sentinels_in(values: Floats, named: Iterable[str]) -> Mask:
    """Finds codes for no reading, such as -99. A usual code near the real values is kept, as a net load."""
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
    """Returns one row for each time, in order. Conflicting values are all dropped, as any may be wrong."""
    if rows.index.is_unique:
        return rows.sort_index()
    groups = rows.groupby(level=0)
    low, high, copies = groups.min(), groups.max(), groups.count()[counted]
    agree = (high == low) | ((high - low).abs() <= 1e-9 * low.abs())
    dropped["repeated"] += int((copies - 1).where(agree[counted], 0).max(axis=1).sum())
    dropped["conflicting"] += int(copies.where(~agree[counted], 0).max(axis=1).sum())
    return low.where(agree | low.isna(), SPOILED)


def looks_cumulative(values: Floats) -> bool:
    """Whether values are a running total, which falls only at a reset or a dropout to 0. Load falls often."""
    changes = np.diff(values[np.abs(values) > 0])
    rises, falls = changes[changes > 0], np.count_nonzero(changes < 0)
    if not falls:  # A register that counts whole kWh may rise only twice in a day.
        return len(rises) >= (2 if len(changes) >= 24 else 8)
    # The same rise at every step, with a regular fall, is more likely synthetic test data than a register.
    is_sawtooth = len(np.unique(rises.round(6))) == 1 and changes.all()
    return bool(falls <= len(rises) / (100 if is_sawtooth else 8))


def register_differences(register: Floats) -> Floats:
    """The change from each reading to the next. It is NaN across a reset, and throughout a dropout."""
    changes = np.diff(register, append=np.nan).round(9)
    falls = changes < 0
    before_fall = pd.Series(register).where(falls).ffill().to_numpy()
    # After a reset a register climbs. After a dropout it leaps back to where it was.
    leaps = (register < before_fall / 2) & (register + changes >= before_fall)
    before_leap = pd.Series(leaps[::-1]).groupby(np.cumsum(falls)[::-1]).cummax().to_numpy()[::-1]
    return np.where(falls | before_leap, np.nan, changes)
