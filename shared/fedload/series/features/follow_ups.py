"""What came next on earlier days, favoring the days whose last readings match today's."""

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.series.features.view import Feature, Features, View
from fedload.series.past_days import Days, dot


def follow_up_features(view: View) -> Features:
    lags = [view.before_origin(back) for back in (1, 2, 3)]
    distances = [distance(past, view.latest(back), view.level) for back, past in enumerate(lags, 1)]
    # A narrow kernel compares the last step alone, and a wider one compares the last three.
    yield from after_like(view, "step", 22 * distances[0])
    yield from after_like(view, "steps", 5.5 * distances[0] + 2.2 * distances[1] + 1.1 * distances[2])
    slope, predicted = regress(view, lags[0], view.latest(1))
    yield Feature("slope", slope, is_load=False)
    yield Feature("after_lag_1", predicted)


def after_like(view: View, name: str, distances: Floats) -> Features:
    """The mean of the earlier days, each weighted by how near it is, and how many near days there are."""
    weights = view.likeness * np.exp(-np.minimum(distances, 30))
    support = dot(view.days.present, weights)
    yield Feature(f"after_like_{name}", (dot(view.days.values, weights) + view.usual / 2) / (support + 0.5))
    yield Feature(f"days_with_like_{name}", np.log1p(support) / 2, is_load=False)


def regress(view: View, past: Days, today: Floats, penalty: float = 0.05) -> tuple[Floats, Floats]:
    """Fits the target to `past` over the earlier days. Gives the slope, and the prediction from `today`."""
    days = view.days
    weights = view.history.decay(30) * days.present * past.present
    weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1e-9)
    start, end = dot(past.values, weights), dot(days.values, weights)
    spread = past.values - start[..., None]
    slope = dot(spread * days.values, weights) / (dot(spread * spread, weights) + penalty * view.level**2)
    slope = np.clip(slope, -0.5, 1.5)
    return slope, end + slope * (today - start)


def distance(past: Days, today: Floats, level: Floats) -> Tensor:
    """The squared distance between today's reading and each earlier day's. A gap counts as far away.

    It uses a square-root scale, on which a kettle's load is far from an idle home's and near an oven's.
    """
    size = level[..., None].astype(np.float32)
    root_today = np.sqrt(np.abs(today[..., None]) / size).astype(np.float32)
    # This is the costliest table of all features, so it is changed in place.
    squares: Tensor = np.abs(past.values)
    np.sqrt(np.divide(squares, size, squares), squares)
    np.square(np.subtract(squares, root_today, squares), squares)
    squares[past.present == 0] = 1
    squares[np.isnan(root_today[:, 0, 0])] = 1
    return squares
