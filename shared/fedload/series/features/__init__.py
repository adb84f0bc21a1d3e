"""The profile encoder's features, in named groups.

A stored model's weights fit the groups that its run recorded. So a group never changes once it is released,
and a better feature goes into a new group.
"""

from collections.abc import Callable

from fedload.series.features.calendar import calendar_features
from fedload.series.features.follow_ups import follow_up_features
from fedload.series.features.habits import habit_features
from fedload.series.features.inputs import input_features
from fedload.series.features.like_days import like_day_features
from fedload.series.features.recent import recent_features
from fedload.series.features.spread import spread_features
from fedload.series.features.trend import trend_features
from fedload.series.features.view import Features, View

FEATURE_GROUPS: dict[str, Callable[[View], Features]] = {
    "recent": recent_features,
    "habits": habit_features,
    "follow_ups": follow_up_features,
    "calendar": calendar_features,
    "inputs": input_features,
    "either_clock": lambda view: iter(()),  # It changes which earlier readings the others see; see `History`.
    "trend": trend_features,
    "like_days": like_day_features,
    "spread": spread_features,
}
