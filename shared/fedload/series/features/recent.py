"""The latest readings, and their means, extremes and changes over hours and days."""

from functools import partial

import numpy as np

from fedload.basics import Floats
from fedload.series.features.history import History
from fedload.series.features.view import Feature, Features, View
from fedload.series.trailing import trailing_mean


def recent_features(view: View) -> Features:
    history, origins = view.history, view.origins
    for back in 1, 2, 3, 4:
        yield Feature(f"lag_{back}", view.latest(back))
    for hours in 2, 6, 12, 24, 72, 168:
        yield Feature(f"mean_{hours}h", history.mean(hours)[origins])
    yield Feature("mean_lookback", history.lookback_mean()[origins])
    for hours in 6, 24, 168:
        yield Feature(f"min_{hours}h", history.lowest(hours)[origins])
        yield Feature(f"max_{hours}h", history.highest(hours)[origins])
        yield Feature(
            f"unrest_{hours}h", history.series(("unrest", hours), partial(_unrest, history, hours))[origins]
        )
    yield Feature("lag_1_is_missing", np.isnan(view.latest(1)), is_load=False)


def _unrest(history: History, hours: int) -> Floats:
    """The mean size of the change from one reading to the next."""
    return trailing_mean(np.abs(np.diff(history.power, prepend=np.nan)), max(history.steps(hours) - 1, 1))
