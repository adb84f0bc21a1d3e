"""Resamples readings at uneven times, such as a logger's or a home server's, onto an even grid."""

import numpy as np

from fedload.basics import HOUR, Floats, Indices, Mask

# A gap of up to four times the usual one is bridged. That limit is clipped to this range, in seconds.
MIN_BRIDGE, MAX_BRIDGE = 600, 2 * HOUR


def mean_on_grid(
    times: Indices, values: Floats, edges: Indices, min_bridge: int = MIN_BRIDGE, is_idle: Mask | bool = False
) -> Floats:
    """The mean between each two edges, where a value holds until the next. A partly covered step is NaN."""
    if len(times) < 2:
        return np.full(len(edges) - 1, np.nan)
    usual = np.median(np.diff(times))
    bounds = np.append(times, times[-1] + usual)
    lengths = np.diff(bounds)
    is_known = np.isfinite(values) & ((lengths <= np.clip(4 * usual, min_bridge, MAX_BRIDGE)) | is_idle)

    def integral(rates: Floats) -> Floats:
        totals: Floats = np.interp(edges, bounds, np.append(0, np.cumsum(rates * lengths)))
        return np.diff(totals)

    widths = np.diff(edges)
    is_covered = integral(is_known.astype(float)) > widths - 0.5
    return np.where(is_covered, integral(np.where(is_known, values, 0)) / widths, np.nan)
