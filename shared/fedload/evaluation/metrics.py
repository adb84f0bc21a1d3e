"""Errors of a forecast, in the data's own unit or in percent."""

import math
from typing import TypeAlias

import numpy as np

from fedload.basics import Floats

# A metric that is undefined for these points is left out: it is neither zero nor infinite.
Metrics: TypeAlias = dict[str, float]


def measure(actual: Floats, forecast: Floats, capacity: float | None = None) -> Metrics:
    error = forecast - actual
    nonzero = actual != 0
    rmse = math.sqrt(np.mean(error**2))
    variance = np.var(actual) if np.ptp(actual) else 0.0
    return rounded(
        {
            "rmse": rmse,
            "mae": np.mean(np.abs(error)),
            "wmape": 100 * _ratio(np.abs(error).sum(), np.abs(actual).sum()),
            "mape": 100 * _ratio(np.abs(error[nonzero] / actual[nonzero]).sum(), nonzero.sum()),
            "nrmse": _ratio(rmse, capacity or np.mean(actual)),
            "r2": 1 - _ratio(rmse**2, variance),
            "points": len(actual),
            "zero_actuals": np.count_nonzero(~nonzero),
        }
    )


def rounded(metrics: dict[str, float | np.number]) -> Metrics:
    """Seven digits are all that a float32 forecast holds; more would only cost bytes."""
    return {name: float(f"{value:.7g}") for name, value in metrics.items() if np.isfinite(value)}


def _ratio(numerator: float | np.number, denominator: float | np.number) -> float:
    return float(numerator) / float(denominator) if denominator > 0 else math.nan
