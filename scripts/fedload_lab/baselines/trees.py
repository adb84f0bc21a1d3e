"""`pooled_trees`: gradient boosting on the pool, with the inputs that the run's model has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedload.basics import Floats, Period
from fedload.client.batches import chunks, usual_scale
from fedload.client.learner import Learner, decode
from fedload.series.encoders import ENCODERS
from fedload_lab.baselines.basis import Basis, Member
from fedload_lab.baselines.pool import gather


def train_trees(basis: Basis, members: Sequence[Member]) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor  # a second to import, so only when asked

    layout = basis.recipe.layout
    examples, judges = gather(basis, members)
    known = examples.emphasis.ravel() > 0
    validation = [_validation_table(judge) for judge in judges if judge.windows.samples("validation")]
    stopping = dict(
        zip(
            ("X_val", "y_val", "sample_weight_val"),
            map(np.concatenate, zip(*validation, strict=True)),
            strict=False,
        )
    )
    trees = HistGradientBoostingRegressor(
        learning_rate=0.06,
        max_iter=600,
        min_samples_leaf=50,
        max_features=0.3,
        max_bins=63,  # binning weighted samples is most of the time, and 255 bins fit no better
        early_stopping=bool(validation),
        n_iter_no_change=20,
        random_state=basis.recipe.seed,
    )
    table = ENCODERS[layout.encoder].by_point(examples.inputs, layout)
    weights = (examples.stakes**2).repeat(layout.horizon)
    return trees.fit(table[known], examples.targets.ravel()[known], weights[known], **stopping)


def forecast_with_trees(trees: Any, learner: Learner, period: Period) -> Floats:
    windows, horizon = learner.windows, learner.windows.layout.horizon
    parts: list[Floats] = [np.empty((0, horizon, 1))]
    for rows in chunks(windows, np.arange(len(windows.origins(period))), 1):
        encoded = windows.encoded(period, rows)
        outputs = trees.predict(windows.encoder.by_point(encoded.inputs, windows.layout))
        parts.append(decode(outputs.reshape(-1, horizon, 1), encoded))
    return np.concatenate(parts)


def _validation_table(learner: Learner) -> tuple[Any, Any, Any]:
    windows = learner.windows
    origins = windows.origins("validation")
    rows = np.arange(0, len(origins), max(len(origins) * windows.layout.horizon // 2000, 1))
    inputs, offset, scale, _ = windows.encoded("validation", rows)
    targets = ((windows.actuals(origins[rows]) - offset) / scale).ravel()
    weights = ((scale / usual_scale(windows)) ** 2).repeat(windows.layout.horizon)
    known = ~np.isnan(targets)
    return windows.encoder.by_point(inputs, windows.layout)[known], targets[known], weights[known]
