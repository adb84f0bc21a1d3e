"""Exact Shapley values, by trying every coalition of features."""

import math
from collections.abc import Callable

import numpy as np

from fedload.basics import Floats, Tensor

MAX_FEATURES = 10


def shapley_values(predict: Callable[[Tensor], Floats], rows: Tensor, background: Tensor) -> Floats:
    """The Shapley value of each feature in each row.

    A feature outside a coalition takes each background row's value in turn. A row's Shapley values add up to
    its prediction minus the mean prediction over the background.
    """
    count = rows.shape[1]
    coalitions = np.arange(2**count)
    has = (coalitions[:, None] >> np.arange(count)) & 1 == 1
    worth = np.array(
        [
            predict(np.where(has[:, None], row, background).reshape(-1, count))
            .reshape(len(has), -1)
            .mean(axis=1, dtype=float)
            for row in rows
        ]
    )
    weight_by_size = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    values = np.empty(rows.shape)
    for feature in range(count):
        without = coalitions[~has[:, feature]]
        gains = worth[:, without + (1 << feature)] - worth[:, without]
        values[:, feature] = (gains * weight_by_size[has[without].sum(axis=1)]).sum(axis=1)
    return values
