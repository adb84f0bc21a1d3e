"""How the last hours and days compare with what was usual for them, so that a forecast follows the season."""

from functools import partial

import numpy as np

from fedload.basics import Floats
from fedload.series.features.history import History
from fedload.series.features.view import Feature, Features, View
from fedload.series.trailing import trailing_mean


def trend_features(view: View) -> Features:
    history = view.history
    for hours in 3, 8, 24, 72, 168:
        surprise = history.series(("surprise", hours), partial(_surprise, history, hours))[view.origins]
        expected = np.abs(history.mean(hours)[view.origins] - surprise) + view.level / 4
        yield Feature(f"surprise_{hours}h", np.nan_to_num(surprise / view.level), is_load=False)
        yield Feature(f"usual_like_{hours}h", view.usual * (1 + np.clip(surprise / expected, -1, 2)))
    yield Feature("freshest_usual", view.days.mean(history.decay(1.5, 28)))
    around = view.earlier_days(view.targets, history.steps(2), hours=5)
    yield Feature("around_day_1", around.day(1))
    yield Feature("around_fresh_usual", around.mean(history.decay(3, 28)))
    yield Feature("around_usual", around.mean(history.decay(10, 28)))
    yield Feature("around_long_usual_alike", around.mean(history.decay(40) * view.is_alike))


def _surprise(history: History, hours: int) -> Floats:
    return trailing_mean(history.power - history.expected(), history.steps(hours))
