"""Values that are not what they seem: sentinels, repeats, conflicts and register readings."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from fedload.basics import Floats, Mask

_SENTINELS = np.array(
    [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999, 9999, 99999, 999999, 65535]
)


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
    agree = (high - low) <= 1e-9 * high.abs()
    dropped["repeated"] += int((copies - 1).where(agree[counted], 0).max(axis=1).sum())
    dropped["conflicting"] += int(copies.where(~agree[counted], 0).max(axis=1).sum())
    return low.where(agree)


def looks_cumulative(values: Floats) -> bool:
    """Load falls about as often as it rises. A register falls only when it is reset."""
    changes = np.diff(values[~np.isnan(values)])
    rises, falls = changes[changes > 0], np.count_nonzero(changes < 0)
    # Equal rises with a regular fall are a ramp, such as a test signal, and not a daily counter.
    is_ramp = len(np.unique(rises.round(6))) <= 2
    return bool(len(rises) >= 8 and falls <= len(rises) / (100 if is_ramp else 8))
