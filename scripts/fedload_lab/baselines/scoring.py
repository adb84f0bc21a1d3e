"""Training the baselines that a run asks for, and scoring them on the run's own points."""

import csv
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fedload.basics import Floats
from fedload.experiment.schema import TRAINED_BASELINES
from fedload.federation.record import RunState
from fedload_lab.baselines.context import BaselineClient, BaselineContext
from fedload_lab.baselines.networks import train_pooled
from fedload_lab.baselines.one_client import Scores, score_client, train_alone
from fedload_lab.baselines.pool import gather
from fedload_lab.baselines.trees import train_trees
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.workers import Workers


def score_baselines(
    state: RunState,
    context: BaselineContext,
    workers: Workers,
    pretrained: Mapping[str, Path],
    folder: RunFolder,
    say: Callable[[str], None],
    meanwhile: Callable[[], object],
) -> dict[str, Scores]:
    """Returns the baselines' scores by client, and adds their forecasts to each client's file."""
    asked = [name for name in TRAINED_BASELINES if name in state.experiment.baselines]
    members = [BaselineClient(name, role, workers.source(name)) for name, role in state.roles.items()]
    if asked:
        say(f"Training the baselines: {', '.join(asked)}.")
    # The pooled models take the longest, so they start first.
    trainers = [member for member in members if member.role == "train" and state.surveys[member.name].train]
    pooled = _start_pooled(context, asked, trainers, workers)
    local = {
        member.name: workers.submit(partial(train_alone, context, member), member.name)
        for member in members
        if "local" in asked
    }
    # The trees take longer than all else. The others are scored meanwhile, so that no core stands idle.
    trees = {name: pooled.pop(name) for name in list(pooled) if name == "pooled_trees"}
    scored = []
    for member in members if local or pooled else ():
        models = ({"local": local[member.name]} if local else {}) | pooled
        scored.append((member.name, _start_scoring(context, member, models, None, workers)))
    meanwhile()
    for member in members if trees or pretrained else ():
        given = np.load(pretrained[member.name]) if pretrained else None
        scored.append((member.name, _start_scoring(context, member, trees, given, workers)))
    scores: dict[str, Scores] = {name: {"validation": {}, "test": {}} for name in state.roles}
    while scored:
        name, future = scored.pop(0)
        found, columns = future.result()
        _add_columns(folder.clients / name / "forecasts.csv", columns)
        for period, by_method in found.items():
            scores[name][period] |= by_method
    return scores


def _start_scoring(
    context: BaselineContext,
    member: BaselineClient,
    models: Mapping[str, Future[Any]],
    pretrained: Floats | None,
    workers: Workers,
) -> Future[tuple[Scores, dict[str, str]]]:
    trained = {name: future.result() for name, future in models.items()}
    return workers.submit(partial(score_client, context, member, trained, pretrained), member.name)


def _start_pooled(
    context: BaselineContext, asked: Collection[str], trainers: Sequence[BaselineClient], workers: Workers
) -> dict[str, Future[Any]]:
    trainings: dict[str, Callable[..., Any]] = {"pooled": train_pooled, "pooled_trees": train_trees}
    if not (names := [name for name in trainings if name in asked]):
        return {}
    pool = gather(context, trainers, workers)
    return {name: workers.submit(partial(trainings[name], context, pool)) for name in names}


def _add_columns(file: Path, columns: dict[str, str]) -> None:
    with file.open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    new = {name: cells.split() for name, cells in columns.items() if name not in header}
    with file.open("w", newline="", encoding="utf-8") as stream:
        added = zip(rows, *new.values(), strict=True)
        csv.writer(stream, lineterminator="\n").writerows(
            [[*header, *new], *([*row, *cells] for row, *cells in added)]
        )
