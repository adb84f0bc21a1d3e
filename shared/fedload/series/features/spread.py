"""How much the load varies at the target's time of day."""

import numpy as np

from fedload.series.features.view import Feature, Features, View
from fedload.series.past_days import Days


def spread_features(view: View) -> Features:
    days, decay = view.days, view.history.decay
    deviations = Days(
        np.abs(days.values - view.usual[..., None].astype(np.float32)) * days.present, days.present
    )
    yield Feature("deviation", deviations.mean(decay(10, 28)))
    roots = Days(np.sqrt(np.abs(days.values)), days.present)
    yield Feature("root_usual", roots.mean(decay(10, 28)) ** 2)
    yield Feature("fresh_root_usual", roots.mean(decay(3, 28)) ** 2)
    percents = 0, 50, 100
    for percent, values in zip(percents, days.percentiles(percents, 7), strict=True):
        yield Feature(f"week_percentile_{percent}", values)
    percents = 25, 75, 95
    for percent, values in zip(percents, days.percentiles(percents, 56), strict=True):
        yield Feature(f"long_percentile_{percent}", values)
