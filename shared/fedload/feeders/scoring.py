"""A feeder's forecasts beside the load that was summed later."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats
from fedload.evaluation.metrics import measure_band, rounded
from fedload.feeders.forecast import FeederForecast
from fedload.feeders.load import FeederLoad
from fedload.series.gaps import take


class Errors(NamedTuple):
    days: int
    rmse: dict[str, float]
    coverage: float


def actual_load(forecast: FeederForecast, load: FeederLoad) -> Floats:
    """NaN where the feeder has no sum."""
    rows = (np.array(forecast.times) - load.start) // load.step
    return take(load.values, rows) if load.total else np.full(len(rows), np.nan)


def recent_errors(forecasts: Sequence[FeederForecast], load: FeederLoad) -> Errors | None:
    """Each method is scored where it has a forecast. The result is None until a day has been summed."""
    scored = [(each, actual) for each in forecasts if not np.isnan(actual := actual_load(each, load)).all()]
    if not scored:
        return None
    actual = np.concatenate([actual for _, actual in scored])
    is_summed = ~np.isnan(actual)
    values = {
        name: np.array([value for each, _ in scored for value in each.values[name]], float)[is_summed]
        for name in forecasts[0].values
    }
    band = measure_band(actual[is_summed], values.pop("feeder-lo-80"), values.pop("feeder-hi-80"))
    rmse = {
        name: float(np.sqrt(np.nanmean((each - actual[is_summed]) ** 2)))
        for name, each in values.items()
        if not np.isnan(each).all()
    }
    return Errors(len(scored), rounded(rmse), round(band["coverage"], 1))
