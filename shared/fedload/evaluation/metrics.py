"""Errors of a forecast, in the data's own unit or in percent."""

import math
from typing import TypeAlias

import numpy as np

from fedload.basics import BAND, HOUR, Floats

Metrics: TypeAlias = dict[str, float]
METRICS = ("rmse", "mae", "wmape", "mape", "nrmse", "r2", "bias", "skill", "peak_error", "peak_hours")
BAND_METRICS = ("pinball", "coverage")
COUNTS = ("points", "zero_actuals")


def measure(actual: Floats, forecast: Floats, capacity: float | None = None) -> Metrics:
    error = forecast - actual
    nonzero = actual != 0
    rmse = math.sqrt(np.mean(error**2))
    variance = np.var(actual) if np.ptp(actual) else 0.0
    return {
        "rmse": rmse,
        "mae": float(np.mean(np.abs(error))),
        "wmape": 100 * _ratio(np.abs(error).sum(), np.abs(actual).sum()),
        "mape": 100 * _ratio(np.abs(error[nonzero] / actual[nonzero]).sum(), nonzero.sum()),
        "nrmse": _ratio(rmse, capacity or np.mean(actual)),
        "r2": 1 - _ratio(rmse**2, variance),
        "bias": float(np.mean(error)),
        "points": len(actual),
        "zero_actuals": int(np.count_nonzero(~nonzero)),
    }


def measure_band(actual: Floats, low: Floats, high: Floats) -> Metrics:
    errors = np.stack([actual - low, actual - high], axis=1)
    levels = np.array(BAND)
    return {
        "pinball": float(np.maximum(levels * errors, (levels - 1) * errors).mean()),
        "coverage": 100 * float(np.mean((low <= actual) & (actual <= high))),
    }


def measure_peaks(actual_days: Floats, forecast_days: Floats, step: int) -> Metrics:
    """How far each day's highest forecast lies from its highest reading, in size and in hours.

    Each row is a day. A day that is shorter than the others repeats its last value.
    """
    sizes = np.abs(forecast_days.max(axis=1) - actual_days.max(axis=1))
    has_peak = np.ptp(actual_days, axis=1) > 0
    delays = np.abs(forecast_days.argmax(axis=1) - actual_days.argmax(axis=1))[has_peak]
    return {
        "peak_error": _ratio(sizes.sum(), len(sizes)),
        "peak_hours": _ratio(delays.sum() * step / HOUR, len(delays)),
    }


def rounded(metrics: Metrics) -> Metrics:
    """Rounds the metrics, and leaves out an undefined one instead of giving it as zero or infinity.

    A float32 forecast holds only seven digits, so more would only cost bytes.
    """
    return {name: float(f"{value:.7g}") for name, value in metrics.items() if np.isfinite(value)}


def _ratio(numerator: float | np.number, denominator: float | np.number) -> float:
    return float(numerator) / float(denominator) if denominator > 0 else math.nan
