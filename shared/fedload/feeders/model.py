"""A feeder's forecast of one day: a ridge regression on its own summed load, fitted anew each time.

The band and the peak's spread come from the model's errors on the days before, each of which is forecast
again from what was known then. The sums avoid BLAS, whose order of summing may depend on its threads.
"""

import math
from typing import NamedTuple

import numpy as np

from fedload.basics import BAND, Floats, Indices
from fedload.feeders.features import Features, features_of, smooth

HALF_LIFE_DAYS, PENALTY_DAYS = 90, 3
ERROR_DAYS, ERROR_HALF_LIFE_DAYS = 56, 21
MIN_ERROR_DAYS = 3


class DayForecast(NamedTuple):
    values: Floats  # a row for each step, with the forecast and the two ends of its band
    peak: float  # the expected size of the day's largest load, in either direction
    peak_deviation: float

    def chance_above(self, rating: float) -> float:
        """The logistic distribution has heavier tails than the normal one, as the peaks' errors do."""
        scale = self.peak_deviation * math.sqrt(3) / math.pi
        return (1 + math.tanh((self.peak - rating) / (2 * scale))) / 2 if scale else float(self.peak > rating)


def forecast_last_day(load: Floats, lead: int, weekdays: Indices) -> DayForecast | None:
    """`features_of` explains the arguments. The result is None if there are too few days to learn from."""
    features = features_of(load, lead, weekdays)
    forecasts = _replay(load, lead, features)
    level, today = features.level[-len(forecasts) :], forecasts[-1]
    errors = (load[-len(forecasts) :] - forecasts) / level
    is_scored = np.mean(~np.isnan(errors), axis=1) > 0.9
    if is_scored.sum() < MIN_ERROR_DAYS or np.isnan(today).any():
        return None
    weights = 0.5 ** (np.arange(len(errors))[::-1][is_scored] / ERROR_HALF_LIFE_DAYS)
    # A spread that is estimated from few days is too small on the next one.
    caution = 1 + 1 / weights.sum()
    band = today[:, None] + level[-1] * caution * _band_offsets(np.nan_to_num(errors[is_scored]), weights)
    values = np.column_stack([today, np.minimum(band[:, 0], today), np.maximum(band[:, 1], today)])
    peaks, expected = (
        np.nanmax(np.abs(each[is_scored]), axis=1) for each in (load[-len(errors) :], forecasts)
    )
    misses = (peaks - expected) / level[is_scored, 0]
    mean_miss = np.average(misses, weights=weights)
    deviation = caution * math.sqrt(np.average((misses - mean_miss) ** 2, weights=weights))
    return DayForecast(
        values if np.nanmin(load) < 0 else np.maximum(values, 0),
        float(np.abs(today).max() + level[-1, 0] * mean_miss),
        float(level[-1, 0] * deviation),
    )


def _replay(load: Floats, lead: int, features: Features) -> Floats:
    """The forecasts of the last days. Each is fitted only to the days that had ended when it was issued."""
    usual, level, inputs = features
    targets = (load - usual) / level
    scaled = np.where(np.isnan(targets)[..., None], 0, inputs / level[..., None])
    targets = np.nan_to_num(targets)
    grams, moments = np.einsum("dsj,dsk->djk", scaled, scaled), np.einsum("dsj,ds->dj", scaled, targets)
    squares, decay = np.sum(targets**2, axis=1), 0.5 ** (1 / HALF_LIFE_DAYS)
    gram, moment, square, day_count = np.zeros(grams.shape[1:]), np.zeros(moments.shape[1]), 0.0, 0.0
    forecasts, delay = [], math.ceil(lead / load.shape[1]) + 1
    for day in range(len(load)):
        if (ended := day - delay) >= 0 and squares[ended]:
            gram, moment = decay * gram + grams[ended], decay * moment + moments[ended]
            square, day_count = decay * square + squares[ended], decay * day_count + 1
        if day >= len(load) - ERROR_DAYS:
            penalty = PENALTY_DAYS * square / day_count if day_count else 1
            coefficients = np.linalg.solve(gram + (penalty + 1e-9) * np.eye(len(gram)), moment)
            forecasts.append(usual[day] + np.einsum("sj,j->s", inputs[day], coefficients))
    return np.array(forecasts)


def _band_offsets(errors: Floats, weights: Floats) -> Floats:
    """How far each end of the band lies from the forecast. Errors are larger at some times of the day."""
    squares = np.average(errors**2, axis=0, weights=weights)
    spread = np.sqrt(smooth(squares[None], errors.shape[1] / 24)[0]) + 1e-12
    each = np.broadcast_to(weights[:, None], errors.shape).ravel()
    ends = np.quantile((errors / spread).ravel(), BAND, weights=each, method="inverted_cdf")
    return np.asarray(spread[:, None] * ends)
