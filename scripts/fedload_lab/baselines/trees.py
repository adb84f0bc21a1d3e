"""`pooled_trees`: gradient boosting on the pooled samples, with the inputs that the run's model has."""

from typing import Any, NamedTuple

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.client.learner import decode
from fedload.hashing import random_stream
from fedload.series.encoders import ENCODERS
from fedload.series.encoders.base import Encoded
from fedload.series.layout import Layout
from fedload.series.windows import Windows
from fedload_lab.baselines.context import BaselineContext
from fedload_lab.baselines.pool import Pool, Validation

BINS = 63  # 255 bins fit no better.
# A single model on few samples is unstable: one sample can move a client's error by up to 5%.
# So several models are averaged: as many as see about ENSEMBLE_ROWS rows in total.
ENSEMBLE_ROWS, MAX_MODELS = 80_000, 16


class Trees(NamedTuple):
    edges: Floats  # the edges of each feature's bins
    models: list[Any]

    def predict(self, table: Tensor) -> Tensor:
        binned = _binned(table, self.edges)
        mean: Tensor = np.mean([model.predict(binned) for model in self.models], axis=0)
        return mean


def train_trees(context: BaselineContext, pool: Pool) -> Trees:
    # scikit-learn is imported late, since that takes a second.
    from sklearn.ensemble import HistGradientBoostingRegressor

    layout, examples = context.recipe.layout, pool.examples
    known = examples.sample_weight.ravel() > 0
    table = ENCODERS[layout.encoder].by_point(examples.inputs, layout)[known]
    targets, weights = (
        examples.targets.ravel()[known],
        (examples.error_scale**2).repeat(layout.horizon)[known],
    )
    # The data is binned here, once. scikit-learn would spend most of its time on that, for each model.
    edges = np.quantile(table[:: len(table) // 50_000 + 1], np.arange(1, BINS) / BINS, axis=0).T
    binned, stopping = _binned(table, edges), {}
    if parts := [_validation_table(each, layout) for each in pool.validations]:
        inputs, outputs, sample_weight = map(np.concatenate, zip(*parts, strict=True))
        stopping = {"X_val": _binned(inputs, edges), "y_val": outputs, "sample_weight_val": sample_weight}
    models = [
        HistGradientBoostingRegressor(
            learning_rate=0.06,
            max_iter=600,
            min_samples_leaf=50,
            max_features=0.3,
            max_bins=BINS,
            early_stopping=bool(stopping),
            n_iter_no_change=20,
            random_state=random_stream(context.recipe.seed, "trees", number).integers(2**32),
        ).fit(binned, targets, weights, **stopping)
        for number in range(min(max(ENSEMBLE_ROWS // len(table), 1), MAX_MODELS))
    ]
    return Trees(edges, models)


def _binned(table: Tensor, edges: Floats) -> Tensor:
    columns = [np.searchsorted(own, column) for own, column in zip(edges, table.T, strict=True)]
    return np.array(columns, np.float32).T


def predict_with_trees(trees: Trees, windows: Windows, encoded: Encoded) -> Floats:
    outputs = trees.predict(windows.encoder.by_point(encoded.inputs, windows.layout))
    return decode(outputs.reshape(-1, windows.layout.horizon, 1), encoded)


def _validation_table(validation: Validation, layout: Layout) -> tuple[Any, Any, Any]:
    rows = slice(None, None, max(validation.actual.size // 2000, 1))
    inputs, offset, scale, _ = (part[rows] for part in validation.encoded)
    targets = ((validation.actual[rows] - offset) / scale).ravel()
    weights = ((scale / validation.usual_scale) ** 2).repeat(layout.horizon)
    known = ~np.isnan(targets)
    return ENCODERS[layout.encoder].by_point(inputs, layout)[known], targets[known], weights[known]
