"""The target's time of day, its kind of day, and how far ahead it lies."""

import numpy as np

from fedload.basics import HOUR
from fedload.series.calendar import weekdays
from fedload.series.features.view import Feature, Features, View


def calendar_features(view: View) -> Features:
    history, day = view.history, view.target_days
    slot, weekday = history.positions[view.targets] % history.steps_a_day, weekdays(day + history.first_day)
    found = {}
    for turns in 1, 2, 3:
        found[f"clock_sin_{turns}"] = np.sin(2 * np.pi * turns * slot / history.steps_a_day)
        found[f"clock_cos_{turns}"] = np.cos(2 * np.pi * turns * slot / history.steps_a_day)
    found |= {
        "is_friday": weekday == 4,
        "is_saturday": weekday == 5,
        "is_holiday": history.is_holiday[day],
        "is_rest_day": history.is_rest_day[day],
        "follows_rest_day": history.is_rest_day[day - 1],
        "nearness": np.exp(-(view.targets - view.origins) * history.layout.step / (3 * HOUR)),
    }
    return (Feature(name, values, is_load=False) for name, values in found.items())
