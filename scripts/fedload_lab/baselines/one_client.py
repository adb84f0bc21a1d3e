"""The baselines' work on one client. A worker does it, so this imports no data frames."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fedload.basics import Floats, Period
from fedload.client.adaptation import forecast_all
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.metrics import Metrics
from fedload_lab.baselines.context import BaselineClient, BaselineContext
from fedload_lab.baselines.networks import train_local
from fedload_lab.baselines.newcomer import retrained_forecasts
from fedload_lab.baselines.trees import predict_with_trees

Scores: TypeAlias = dict[Period, dict[str, Metrics]]


def train_alone(context: BaselineContext, member: BaselineClient) -> Any:
    return train_local(context, context.learner(member), member.name)


def score_client(
    context: BaselineContext,
    member: BaselineClient,
    models: dict[str, Any],
    pretrained: Floats | None,
) -> tuple[Scores, dict[str, str]]:
    """Also returns each new column of the client's forecasts, as one text with spaces between its cells."""
    learner = context.learner(member)
    windows = learner.windows
    predictors = {
        name: partial(predict_with_trees, model, windows)
        if name == "pooled_trees"
        else learner.predictor(model)
        for name, model in models.items()
    }
    origins = windows.origins("validation"), windows.origins("test")
    both = forecast_all(windows, predictors, np.concatenate(origins), context.is_adaptive)
    validation = {name: values[: len(origins[0])] for name, values in both.items()}
    test = {name: values[len(origins[0]) :] for name, values in both.items()}
    if "local" in test and windows.layout.earliest is not None:
        test["local"] = retrained_forecasts(context, learner, member.name, test["local"])
    if pretrained is not None:  # It is slow and nothing is chosen by it, so it skips the validation period.
        test["pretrained"] = pretrained.astype(np.float64)
    scored = Forecasts.beside_naive(windows, "test", test, context.recipe.naive)
    scores: Scores = {
        "validation": Forecasts.beside_naive(
            windows, "validation", validation, context.recipe.naive
        ).metrics(),
        "test": scored.metrics(),
    }
    return scores, {name: " ".join(cells) for name, cells in scored.columns().items()}
