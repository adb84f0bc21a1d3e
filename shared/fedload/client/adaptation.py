"""The method `adaptive`: a client corrects its forecast and its band from its own recent errors.

The correction is fitted anew once a day, on the readings before that time. The client keeps no state for it.
It forecasts the last weeks again, so a restart changes nothing, and a later forecast repeats the run's own.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from fedload.basics import BAND, DAY, Floats, Indices, Tensor
from fedload.client.batches import chunks
from fedload.client.learner import Learner, with_ordered_band
from fedload.evaluation.naive import previous_day, week_mean
from fedload.series.encoders.base import Encoded
from fedload.series.windows import Windows

Predictor: TypeAlias = Callable[[Encoded], Floats]

MEMORY_DAYS = 56
HALF_LIFE_DAYS = 14
# The ridge penalty, and the doubt about a band's errors, each weigh as much as this many days of errors.
PENALTY_DAYS = 4
# The forecast and the band's upper end move by the whole correction. The lower end rests on the base load.
_MOVES_BY = (1.0, 0.4, 1.0)
# The correction may also lean on these features of the profile encoder, each of which is a rough forecast.
_GUIDING_FEATURES = (
    "long_usual",
    "usual_on_days_alike",
    "long_usual_on_days_alike",
    "usual_on_weekday",
    "day_7",
    "usual_like_24h",
    "around_fresh_usual",
    "around_long_usual_alike",
)


def forecast_with(
    learner: Learner, weights: Tensor, origins: Indices, is_adaptive: bool, shared: Tensor | None = None
) -> Floats:
    """One model's forecasts. The correction may lean on `shared`, the model before its fine-tuning."""
    helpers = [] if shared is None else [learner.predictor(shared)]
    predictors = {"own": learner.predictor(weights)}
    return forecast_all(learner.windows, predictors, origins, is_adaptive, helpers)["own"]


def forecast_all(
    windows: Windows,
    predictors: Mapping[str, Predictor],
    origins: Indices,
    is_adaptive: bool,
    helpers: Sequence[Predictor] = (),
) -> dict[str, Floats]:
    """Each model's forecasts from rising origins, in the form that `decode` gives."""
    if not (origins.size and predictors):
        return {name: np.empty((0, windows.layout.horizon, 1)) for name in predictors}
    replayed = _with_recent_origins(windows, origins) if is_adaptive else origins
    parts = []
    for chunk in chunks(windows, replayed, 1):
        encoded = windows.encoder.encode(chunk)
        guides = _guides(windows, chunk, encoded, helpers) if is_adaptive else np.empty(0)
        parts.append([encoded.floor, guides, *(predict(encoded) for predict in predictors.values())])
    floor, guides, *values = map(np.concatenate, zip(*parts, strict=True))
    forecasts = dict(zip(predictors, values, strict=True))
    if not is_adaptive:
        return forecasts
    rows = np.searchsorted(replayed, origins)
    return {
        name: with_ordered_band(
            np.maximum(_corrected(windows, replayed, own, guides, rows), floor[rows, :, None])
        )
        for name, own in forecasts.items()
    }


def _with_recent_origins(windows: Windows, origins: Indices) -> Indices:
    # The margin covers forecasts that were issued before the first day of the memory and reach into it.
    back = (MEMORY_DAYS + 4) * DAY // windows.layout.step + windows.layout.horizon
    return np.union1d(windows.past_origins(int(origins[0]) - back, int(origins[-1])), origins)


def _guides(windows: Windows, origins: Indices, encoded: Encoded, helpers: Sequence[Predictor]) -> Floats:
    """Other forecasts of the same points, along the last axis. The correction moves toward the right ones."""
    level = np.broadcast_to(encoded.scale, (len(origins), windows.layout.horizon))
    guides = [level, week_mean(windows, origins), previous_day(windows, origins)]
    guides += [helper(encoded)[..., 0] for helper in helpers]
    if windows.layout.encoder == "profile":
        names = windows.encoder.feature_names(windows.layout)
        columns = [names.index(name) for name in _GUIDING_FEATURES if name in names]
        guides += [(encoded.inputs[..., column] + 1) * level for column in columns]
    return np.stack(guides, axis=-1)


def _corrected(
    windows: Windows, origins: Indices, forecasts: Floats, guides: Floats, rows: Indices
) -> Floats:
    """Corrects some rows of the forecasts. A day runs from one daily issue time, or midnight, to the next."""
    day_of = np.cumsum(windows.schedule.is_daily_origin)
    actual, point = windows.actuals(origins), forecasts[..., :1]
    regressors = np.concatenate([point, forecasts[..., 1:] - point, np.nan_to_num(guides - point)], axis=-1)
    errors, widths = actual[..., None] - forecasts, np.ptp(forecasts, axis=-1)
    moves_by = np.array(_MOVES_BY[: forecasts.shape[-1]])
    # A point counts for the day on which its reading came, and these are sorted by that day.
    days = day_of[windows.targets(origins)]
    read = np.argwhere(~np.isnan(actual))
    read = read[np.argsort(days[*read.T], kind="stable")]
    read_days = days[*read.T]

    corrected, issue_days = forecasts[rows], day_of[origins[rows]]
    for today in np.unique(issue_days):
        first, end = np.searchsorted(read_days, [today - MEMORY_DAYS, today])
        if first == end:
            continue
        past, is_due = tuple(read[first:end].T), issue_days == today
        weights = 0.5 ** ((today - days[past]) / HALF_LIFE_DAYS)
        day_count = np.sum(0.5 ** ((today - np.unique(days[past])) / HALF_LIFE_DAYS))
        seen = regressors[past]
        coefficients = _ridge(seen, errors[past][:, 0], weights, day_count)
        corrected[is_due] += (
            np.einsum("olk,k->ol", regressors[rows[is_due]], coefficients)[..., None] * moves_by
        )
        if forecasts.shape[-1] > 1:
            remaining = errors[past] - np.einsum("pk,k->p", seen, coefficients)[:, None] * moves_by
            shifts = (
                _band_shifts(remaining[:, 1:], widths[past], weights) * day_count / (day_count + PENALTY_DAYS)
            )
            corrected[is_due, :, 1:] += widths[rows[is_due], :, None] * shifts
    return corrected


def _ridge(regressors: Floats, errors: Floats, weights: Floats, day_count: float) -> Floats:
    """The sums avoid BLAS, whose order of summing may depend on its threads."""
    weighted = regressors * weights[:, None]
    penalty = PENALTY_DAYS * np.sum(weights * errors**2) / day_count
    normal = np.einsum("pj,pk->jk", weighted, regressors) + penalty * np.eye(regressors.shape[1])
    coefficients: Floats = np.linalg.lstsq(normal, np.einsum("pk,p->k", weighted, errors))[0]
    return coefficients


def _band_shifts(errors: Floats, widths: Floats, weights: Floats) -> Floats:
    """The move of each end, in band widths, that would have given the least pinball loss on recent days."""
    if not (is_open := widths > 0).any():
        return np.zeros(len(BAND))
    errors, widths, weights = errors[is_open], widths[is_open], weights[is_open]
    shifts = [
        np.quantile(end / widths, level, weights=weights * widths, method="inverted_cdf")
        for end, level in zip(errors.T, BAND, strict=True)
    ]
    # An empty home has a band of almost no width, so the errors on its return would ask for a vast move.
    return np.array(shifts, np.float64).clip(-1, 1)
