"""What a client tells the server about its data and its model, beyond counts and errors."""

import numpy as np

from fedload.basics import DAY, Floats, Tensor
from fedload.client.batches import in_batches
from fedload.client.learner import Learner
from fedload.evaluation.shapley import shapley_values
from fedload.series.calendar import local_times
from fedload.series.gaps import take
from fedload.series.windows import Windows

_EXPLAINED_ROWS, _BACKGROUND_ROWS = 24, 8
_PARTS_OF_DAY = 6


def importance(learner: Learner, weights: Tensor, random: np.random.Generator) -> tuple[float, ...] | None:
    """Each feature's share of the mean absolute Shapley value, over some training samples."""
    runtime, count = learner.runtime, len(learner.windows.origins("train"))
    if not count:
        return None

    def predict(rows: Tensor) -> Floats:
        outputs = [runtime.predict(weights, batch) for batch in in_batches(rows[:, None], runtime.batch_size)]
        return np.concatenate(outputs)[: len(rows), 0, 0]

    rows = learner.windows.encoded("train", random.choice(count, _EXPLAINED_ROWS + _BACKGROUND_ROWS)).inputs[
        :, 0
    ]
    sizes = np.abs(shapley_values(predict, rows[:_EXPLAINED_ROWS], rows[_EXPLAINED_ROWS:])).mean(axis=0)
    return _rounded(sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes)))


def summarize(windows: Windows) -> tuple[float, ...] | None:
    """Summarizes the training period for clustering.

    The summary holds the mean load in each sixth of the day and the standard deviation, all divided by the
    overall level. If the meter has a capacity, it also holds the level divided by that capacity. Otherwise
    the client's size is left out, since models do not see it.
    """
    readings = windows.readings
    steps = np.unique(windows.targets(windows.origins("train")))
    steps = steps[~np.isnan(take(readings.power, steps))]
    if not steps.size:
        return None
    power = readings.power[steps]
    level = np.abs(power).mean() or 1.0
    part = local_times(readings.times(steps), readings.meter.timezone) % DAY * _PARTS_OF_DAY // DAY
    shape = np.bincount(part, power, _PARTS_OF_DAY) / np.maximum(
        np.bincount(part, minlength=_PARTS_OF_DAY), 1
    )
    usage = level / readings.meter.capacity if readings.meter.capacity else 0
    return _rounded(np.array([*shape / level, power.std() / level, usage]))


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(round(value, 6) for value in values.tolist())
