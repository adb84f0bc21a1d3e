"""Power of choice (Cho, Wang and Joshi, 2022), in the form that reuses each client's last loss.

It draws `factor` times as many clients as it needs, in proportion to their samples, and keeps those with
the highest loss. A client that has not trained yet comes first.
"""

import math

import numpy as np

from fedload.errors import FedloadError
from fedload.federation.selections.base import Selection


def power_of_choice(selection: Selection, factor: float = 2) -> list[str]:
    if not (isinstance(factor, int | float) and 1 <= factor < math.inf):
        raise FedloadError("options.power_of_choice.factor must be a number from 1.")
    candidates = selection.candidates
    samples = np.array([each.samples for each in candidates])
    count = min(math.ceil(factor * selection.size), len(candidates))
    places = selection.random.choice(len(candidates), count, replace=False, p=samples / samples.sum())
    drawn = sorted(
        (candidates[place] for place in places),
        key=lambda each: -math.inf if each.loss is None else -each.loss,
    )
    return [each.name for each in drawn[: selection.size]]
