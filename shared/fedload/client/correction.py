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
_FADING = 0.5 ** (np.arange(MEMORY_DAYS + 1) / HALF_LIFE_DAYS)  # a day's weight, by its age


class PastErrors(NamedTuple):
    """The points that have been forecast and read, in the order of the readings' days."""

    days: Indices  # each day that has a point, once
    products: Floats  # for each of those days, the cross-products of the regressors and the error
    # The rest has an entry for each point whose band has a width. Its values are in widths of the band.
    band_days: Indices
    band_regressors: Floats
    band_errors: Floats  # a row for each end of the band: the reading minus that end
    widths: Floats

    @classmethod
    def of(cls, forecasts: Floats, guides: Floats, actual: Floats, days: Indices) -> Self:
        """The sums here and below avoid BLAS, whose order of summing may depend on its threads."""
        is_read = ~np.isnan(actual)
        order = np.argsort(days[is_read], kind="stable")
        days = days[is_read][order]
        forecasts, guides, actual = (each[is_read][order] for each in (forecasts, guides, actual))
        regressors, errors = _regressors(forecasts, guides), actual[:, None] - forecasts
        distinct, starts = np.unique(days, return_index=True)
        by_day = np.split(np.column_stack([regressors, errors[:, 0]]), starts)[1:]
        widths = np.ptp(forecasts, axis=-1)
        is_open = widths > 0
        return cls(
            distinct,
            np.array([np.einsum("pj,pk->jk", table, table) for table in by_day]),
            days[is_open],
            regressors[is_open] / widths[is_open, None],
            np.ascontiguousarray(errors[is_open, 1:].T / widths[is_open]),
            widths[is_open],
        )


def corrected(past: PastErrors, forecasts: Floats, guides: Floats, days: Indices) -> Floats:
    """Corrects each origin's forecasts by a fit to the days before its own, which `days` gives."""
    regressors, outputs = _regressors(forecasts, guides), forecasts.shape[-1]
    distinct, places = np.unique(days, return_inverse=True)
    coefficients = np.zeros((len(distinct), regressors.shape[-1]))
    shifts = np.zeros((len(distinct), outputs - 1))  # how far each end of any band moves besides, in widths
    for place, today in enumerate(distinct.tolist()):
        recent = _recent(past.days, today)
        if (weights := _FADING[today - past.days[recent]]).size:
            day_count = weights.sum()
            coefficients[place] = _ridge(np.einsum("d,djk->jk", weights, past.products[recent]), day_count)
            shifts[place] = _band_shifts(past, today, coefficients[place])
            shifts[place] *= day_count / (day_count + PENALTY_DAYS)
    moves = np.einsum("ohk,ok->oh", regressors, coefficients[places])
    result: Floats = forecasts + moves[..., None] * _MOVES_BY[:outputs]
    result[..., 1:] += np.ptp(forecasts, axis=-1, keepdims=True) * shifts[places, None]
    return result


def _recent(days: Indices, today: int) -> slice:
    return slice(*days.searchsorted([today - MEMORY_DAYS, today]).tolist())


def _regressors(forecasts: Floats, guides: Floats) -> Floats:
    """The forecast, and how far its band's ends and the guides lie from it."""
    point = forecasts[..., :1]
    return np.concatenate([point, forecasts[..., 1:] - point, np.nan_to_num(guides - point)], axis=-1)


def _ridge(products: Floats, day_count: float) -> Floats:
    normal, penalty = products[:-1, :-1], PENALTY_DAYS * products[-1, -1] / day_count
    # A constant meter has next to no error, and without some penalty its equations would have no solution.
    penalty = max(penalty, 1e-12 * normal.trace()) or 1
    return np.linalg.solve(normal + penalty * np.eye(len(normal)), products[:-1, -1])


def _band_shifts(past: PastErrors, today: int, coefficients: Floats) -> list[float] | float:
    """The move of each end, in band widths, that would have given the least pinball loss."""
    recent = _recent(past.band_days, today)
    if not (weights := _FADING[today - past.band_days[recent]] * past.widths[recent]).size:
        return 0
    moves = np.einsum("pk,k->p", past.band_regressors[recent], coefficients)
    shifts = (
        _weighted_quantile(errors[recent] - share * moves, weights, level)
        for errors, share, level in zip(past.band_errors, _MOVES_BY[1:], BAND, strict=True)
    )
    # An empty home has a band of almost no width, so the errors on its return would ask for a vast move.
    return [min(max(shift, -1), 1) for shift in shifts]


def _weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """This is NumPy's `inverted_cdf` quantile, which takes four times as long."""
    order = values.argsort()
    below = weights[order].cumsum()
    return float(values[order[(below / below[-1]).searchsorted(level)]])
