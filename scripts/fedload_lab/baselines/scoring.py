"""Training the baselines that a run asks for, and scoring them on the run's own points."""

import csv
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fedload.basics import Period
from fedload.client.adaptation import forecast_all
from fedload.errors import FedloadError
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.metrics import Metrics
from fedload.experiment.schema import TRAINED_BASELINES
from fedload.federation.record import RunState
from fedload.series.readings import data_hash
from fedload_lab.baselines.context import BaselineClient, BaselineContext
from fedload_lab.baselines.networks import train_local, train_pooled
from fedload_lab.baselines.newcomer import retrained_forecasts
from fedload_lab.baselines.pretrained import Fleet, forecast_fleet, open_model
from fedload_lab.baselines.trees import predict_with_trees, train_trees
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

Scores: TypeAlias = dict[Period, dict[str, Metrics]]


def score_baselines(
    state: RunState,
    context: BaselineContext,
    dataset: DataSet,
    folder: RunFolder,
    workers: int | None,
    say: Callable[[str], None],
    pretrained_cache: Path,
) -> dict[str, Scores]:
    """Returns the baselines' scores by client, and adds their forecasts to each client's file."""
    asked = [name for name in TRAINED_BASELINES if name in state.experiment.baselines]
    if any(
        client not in dataset.folders or data_hash(dataset.folders[client]) != hash
        for client, hash in state.data.items()
    ):
        raise FedloadError(
            f"{dataset.name} has changed since the run began, so its baselines cannot be trained."
        )
    members = [BaselineClient(name, role, dataset.folders[name]) for name, role in state.roles.items()]
    pooled = [member for member in members if member.role == "train" and state.surveys[member.name].train]
    pretrained: dict[str, Path] = {}
    if "pretrained" in state.experiment.baselines:
        say(f"Forecasting with the pretrained model, {(model := state.experiment.pretrained.model)}.")
        with open_model(model, workers, folder.logs / "baselines.log") as forecast:
            pretrained = forecast_fleet(
                forecast, Fleet(model, state.layout, tuple(members)), pretrained_cache, say
            )
    if asked:
        say(f"Training the baselines: {', '.join(asked)}.")
    try:
        with worker_pool(workers, folder.logs / "baselines.log") as pool:
            pooling = {"pooled": train_pooled, "pooled_trees": train_trees}
            started = {
                name: pool.submit(train, context, pooled) for name, train in pooling.items() if name in asked
            }
            alone = pool.map(partial(_train_alone, context), members if "local" in asked else [])
            local = dict(zip(state.roles, alone, strict=False))
            models = {name: future.result() for name, future in started.items()}
            scored = [
                pool.submit(
                    _score,
                    context,
                    member,
                    ({"local": local[member.name]} if local else {}) | models,
                    pretrained.get(member.name),
                    folder.clients / member.name / "forecasts.csv",
                )
                for member in members
            ]
            return {member.name: future.result() for member, future in zip(members, scored, strict=True)}
    except BrokenExecutor:
        raise FedloadError("A worker process died while it trained the baselines.") from None


def _train_alone(context: BaselineContext, member: BaselineClient) -> Any:
    return train_local(context, context.learner(member), member.name)


def _score(
    context: BaselineContext,
    member: BaselineClient,
    models: dict[str, Any],
    pretrained: Path | None,
    file: Path,
) -> Scores:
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
    if pretrained:  # It is slow and nothing is chosen by it, so it skips the validation period.
        test["pretrained"] = np.load(pretrained).astype(np.float64)
    scored = Forecasts.beside_naive(windows, "test", test, context.recipe.naive)
    _add_columns(file, scored.columns())
    return {
        "validation": Forecasts.beside_naive(
            windows, "validation", validation, context.recipe.naive
        ).metrics(),
        "test": scored.metrics(),
    }


def _add_columns(file: Path, columns: dict[str, list[str]]) -> None:
    with file.open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    new = {name: cells for name, cells in columns.items() if name not in header}
    with file.open("w", newline="", encoding="utf-8") as stream:
        added = zip(rows, *new.values(), strict=True)
        csv.writer(stream, lineterminator="\n").writerows(
            [[*header, *new], *([*row, *cells] for row, *cells in added)]
        )
