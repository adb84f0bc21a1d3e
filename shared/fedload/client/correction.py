"""One day's correction of a forecast and its band, fitted to the errors of the days before.

Stored runs forecast with the constants here, so a change to them needs a new format.
"""

from typing import NamedTuple, Self

import numpy as np

from fedload.basics import BAND, Floats, Indices

MEMORY_DAYS = 56
HALF_LIFE_DAYS = 14
# The ridge penalty, and the doubt about a band's errors, each weigh as much as this many days of errors.
PENALTY_DAYS = 4
# The forecast, the band's lower end and its upper end move by these shares of the correction. The lower end
# moves less, since it rests on the base load.
_MOVES_BY = np.array([1.0, 0.4, 1.0])


class PastErrors(NamedTuple):
    """A row for each point that has been forecast and read, in the order of the readings' days."""

    days: Indices
    regressors: Floats
    errors: Floats  # the reading minus the forecast, and minus each end of any band
    widths: Floats

    @classmethod
    def of(cls, forecasts: Floats, guides: Floats, actual: Floats, days: Indices) -> Self:
        is_read = ~np.isnan(actual)
        order = np.argsort(days[is_read], kind="stable")
        days = days[is_read][order]
        forecasts, guides, actual = (each[is_read][order] for each in (forecasts, guides, actual))
        return cls(
            days, _regressors(forecasts, guides), actual[:, None] - forecasts, np.ptp(forecasts, axis=-1)
        )


class Correction(NamedTuple):
    coefficients: Floats
    band_shifts: Floats  # how far each end of any band moves besides, in widths of the band

    def apply(self, forecasts: Floats, guides: Floats) -> Floats:
        corrected = forecasts + _moves(_regressors(forecasts, guides), self.coefficients, forecasts.shape[-1])
        corrected[..., 1:] += np.ptp(forecasts, axis=-1, keepdims=True) * self.band_shifts
        return corrected


def fit_correction(past: PastErrors, today: int) -> Correction | None:
    recent = slice(*np.searchsorted(past.days, [today - MEMORY_DAYS, today]))
    days, regressors, errors = past.days[recent], past.regressors[recent], past.errors[recent]
    if not days.size:
        return None
    weights = 0.5 ** ((today - days) / HALF_LIFE_DAYS)
    day_count = np.sum(0.5 ** ((today - np.unique(days)) / HALF_LIFE_DAYS))
    coefficients = _ridge(regressors, errors[:, 0], weights, day_count)
    remaining = errors - _moves(regressors, coefficients, errors.shape[-1])
    shifts = _band_shifts(remaining[:, 1:], past.widths[recent], weights)
    return Correction(coefficients, shifts * day_count / (day_count + PENALTY_DAYS))


def _regressors(forecasts: Floats, guides: Floats) -> Floats:
    """The forecast, and how far its band's ends and the guides lie from it."""
    point = forecasts[..., :1]
    return np.concatenate([point, forecasts[..., 1:] - point, np.nan_to_num(guides - point)], axis=-1)


def _moves(regressors: Floats, coefficients: Floats, outputs: int) -> Floats:
    moves: Floats = np.einsum("...k,k->...", regressors, coefficients)[..., None] * _MOVES_BY[:outputs]
    return moves


def _ridge(regressors: Floats, errors: Floats, weights: Floats, day_count: float) -> Floats:
    """The sums avoid BLAS, whose order of summing may depend on its threads."""
    weighted = regressors * weights[:, None]
    penalty = PENALTY_DAYS * np.sum(weights * errors**2) / day_count
    normal = np.einsum("pj,pk->jk", weighted, regressors) + penalty * np.eye(regressors.shape[1])
    coefficients: Floats = np.linalg.lstsq(normal, np.einsum("pk,p->k", weighted, errors))[0]
    return coefficients


def _band_shifts(errors: Floats, widths: Floats, weights: Floats) -> Floats:
    """The move of each end, in band widths, that would have given the least pinball loss."""
    if not (is_open := widths > 0).any():
        return np.zeros(errors.shape[1])
    errors, widths, weights = errors[is_open], widths[is_open], weights[is_open]
    shifts = [
        _weighted_quantile(end / widths, weights * widths, level)
        for end, level in zip(errors.T, BAND, strict=True)
    ]
    # An empty home has a band of almost no width, so the errors on its return would ask for a vast move.
    return np.array(shifts, np.float64).clip(-1, 1)


def _weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """This is NumPy's `inverted_cdf` quantile, which takes four times as long."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below / below[-1], level)]])
