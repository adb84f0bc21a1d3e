"""The other columns, such as weather, as differences from last week's mean, since those move the load."""

from functools import partial

import numpy as np

from fedload.series.features.view import Feature, Features, View
from fedload.series.gaps import take
from fedload.series.trailing import trailing_mean


def input_features(view: View) -> Features:
    history = view.history
    days_back = (view.targets - view.origins) // history.steps_a_day + 1
    for name, values in history.inputs.items():
        hour, day, week = (
            history.series(("input", name, hours), partial(trailing_mean, values, history.steps(hours)))[
                view.origins
            ]
            for hours in (1, 24, 168)
        )
        seen = {"1h": hour, "24h": day, "day_1": take(values, view.targets - days_back * history.steps_a_day)}
        if name in history.layout.known_ahead:
            seen["ahead"] = take(values, view.targets)
        yield Feature(f"{name}:168h", np.nan_to_num(week).clip(-3, 3), is_load=False)
        for when, found in seen.items():
            yield Feature(f"{name}:{when}", np.nan_to_num(found - week).clip(-5, 5), is_load=False)
