"""The method `adaptive`: a client corrects its forecast and its band from its own recent errors.

The correction is fitted anew once a day, on the readings before that time. The client keeps no state for it.
It forecasts the last weeks again, so a restart changes nothing, and a later forecast repeats the run's own.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from fedload.basics import DAY, Floats, Indices, Tensor
from fedload.client.batches import chunks
from fedload.client.correction import MEMORY_DAYS, PastErrors, corrected
from fedload.client.learner import Learner, with_ordered_band
from fedload.evaluation.naive import previous_day, week_mean
from fedload.series.encoders import ENCODERS
from fedload.series.encoders.base import Encoded
from fedload.series.windows import Windows

Predictor: TypeAlias = Callable[[Encoded], Floats]

# The correction may also lean on these features of the profile encoder, each of which is a rough forecast.
GUIDING_FEATURES = (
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
    past = _past_origins(windows, origins) if is_adaptive else origins[:0]
    replayed, parts = np.union1d(past, origins), []
    for chunk in chunks(windows, replayed, 1):
        encoded = windows.encode(chunk)
        guides = _guides(windows, chunk, encoded, helpers) if is_adaptive else np.empty(0)
        parts.append([encoded.floor, guides, *(predict(encoded) for predict in predictors.values())])
    floor, guides, *values = map(np.concatenate, zip(*parts, strict=True))
    forecasts = dict(zip(predictors, values, strict=True))
    if not is_adaptive:
        return forecasts

    # A day runs from one daily issue time, or midnight, to the next.
    day_of = np.cumsum(windows.schedule.is_daily_origin, dtype=np.int64)
    past_rows, rows = np.searchsorted(replayed, past), np.searchsorted(replayed, origins)
    actual, past_days = windows.actuals(past), day_of[windows.targets(past)]
    for name, own in forecasts.items():
        errors = PastErrors.of(own[past_rows], guides[past_rows], actual, past_days)
        adapted = corrected(errors, own[rows], guides[rows], day_of[origins])
        forecasts[name] = with_ordered_band(np.maximum(adapted, floor[rows, :, None]))
    return forecasts


def _past_origins(windows: Windows, origins: Indices) -> Indices:
    """The origins of the forecasts whose errors the corrections are fitted to."""
    layout = windows.layout
    # The margin covers forecasts that were issued before the first day of the memory and reach into it.
    back = (MEMORY_DAYS + 4) * DAY // layout.step + layout.horizon
    past = windows.past_origins(int(origins[0]) - back, int(origins[-1]))
    # Long forecasts from every step overlap, so about four for each reading are enough. An odd stride
    # moves through the times of day.
    stride = 1 if layout.is_daily else layout.horizon // 4 | 1
    return np.compress(windows.readings.times(past) // layout.step % stride == 0, past)


def _guides(windows: Windows, origins: Indices, encoded: Encoded, helpers: Sequence[Predictor]) -> Floats:
    """Other forecasts of the same points, along the last axis. The correction moves toward the right ones."""
    level = np.broadcast_to(encoded.scale, (len(origins), windows.layout.horizon))
    guides = [level, week_mean(windows, origins), previous_day(windows, origins)]
    guides += [helper(encoded)[..., 0] for helper in helpers]
    if windows.layout.encoder == "profile":
        names = ENCODERS["profile"].feature_names(windows.layout)
        columns = [names.index(name) for name in GUIDING_FEATURES if name in names]
        guides += [(encoded.inputs[..., column] + 1) * level for column in columns]
    return np.stack(guides, axis=-1)
