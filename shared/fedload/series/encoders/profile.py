"""A row of features for each step ahead, from the groups in `series/features/` that the layout names.

The model corrects the usual load at the target's time of day. Loads are divided by the level of the last
week, so that homes of any size look alike.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedload.basics import Indices, Mask, Tensor
from fedload.series.encoders.base import Encoded
from fedload.series.features import FEATURE_GROUPS
from fedload.series.features.history import History
from fedload.series.features.view import View
from fedload.series.layout import Layout
from fedload.series.readings import TARGET, Meter, Readings
from fedload.series.scaling import Scaling, fit_scaling
from fedload.series.times import format_duration

_MAX_FEATURE = 20  # Features are clipped, so that a spike after an idle week cannot swamp the network.


class ProfileEncoder:
    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        is_fitting = scaling is None
        if scaling is None:
            scaling = fit_scaling(
                readings, layout, [*layout.columns], lambda values: (values.mean(), values.std())
            )
        self.scaling = scaling
        self._history = History(readings, layout, scaling, is_fitting)

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return layout.horizon, len(_feature_names(layout))

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        return _feature_names(layout)

    @staticmethod
    def by_point(inputs: Tensor, layout: Layout) -> Tensor:
        return inputs.reshape(-1, inputs.shape[-1])

    def can_encode(self, origins: Indices) -> Mask:
        return ~np.isnan(self._history.level[origins])

    def encode(self, origins: Indices) -> Encoded:
        view = View(self._history, origins)
        features = _features(view)
        inputs = np.empty((len(features), *view.targets.shape), np.float32)
        for place, values in enumerate(features.values()):
            inputs[place] = values
        inputs = np.clip(np.moveaxis(inputs, 0, -1), -_MAX_FEATURE, _MAX_FEATURE, order="C")
        return Encoded(inputs, view.usual, view.level, self._history.floor[view.origins])


def _features(view: View) -> dict[str, NDArray[Any]]:
    """The loads of all groups come first, and then their other features."""
    found = [feature for group in view.history.layout.features for feature in FEATURE_GROUPS[group](view)]
    loads = {
        name: np.where(np.isnan(values), view.usual, values) / view.level - 1
        for name, values, is_load in found
        if is_load
    }
    return loads | {name: values for name, values, is_load in found if not is_load}


@cache
def _feature_names(layout: Layout) -> list[str]:
    """Finds the names by encoding one reading, so that no separate list has to be maintained."""
    meter = Meter(timezone="UTC", unit="", step=format_duration(layout.step))
    history = History(Readings(meter, 0, {TARGET: np.ones(1)}), layout, {}, is_fitting=False)
    return list(_features(View(history, np.array([1]))))
