"""Two attacks by a curious server that also has some of the homes' readings.

Both train the model as each home would, and compare those *guesses* with what the server received.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from fedload.basics import Floats, Tensor
from fedload.client.learner import Learner
from fedload.client.runtime import open_plan
from fedload.client.trainer import Trainer
from fedload.hashing import random_stream
from fedload.protocol.plan import Plan
from fedload.series.readings import read_readings
from fedload.series.windows import Windows
from fedload.user_code import UserFiles
from fedload_lab.audit.observing import Observations
from fedload_lab.processes.pool import worker_pool
from fedload_lab.runs.study import Study


class Success(NamedTuple):
    rate: float
    chance: float
    trials: int

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's exact 95% interval. With an approximate one, lucky hits look like a leak."""
        hits, misses = self.rate * self.trials, (1 - self.rate) * self.trials
        low = betaincinv(hits, misses + 1, 0.025) if hits else 0
        high = betaincinv(hits + 1, misses, 0.975) if misses else 1
        return float(low), float(high)


@dataclass(frozen=True)
class Guesser:
    plan: bytes
    user_files: UserFiles
    models: Mapping[int, Tensor]

    def guess(self, from_other_weeks: bool, client: str, folder: Path) -> Tensor | None:
        """The home's change in each round, or None if it has no readings to train on."""
        recipe, runtime = open_plan(self.plan, self.user_files)
        layout, changes = recipe.layout, []
        if from_other_weeks:
            _, validation, _, end = layout.boundaries
            layout = layout.model_copy(update={"boundaries": (validation, end, end, end)})
        learner = Learner(runtime, Windows(read_readings(folder), layout))
        if not learner.windows.samples("train"):
            return None
        for round, model in self.models.items():
            trainer = Trainer(
                learner, recipe.training, round, random_stream(recipe.seed, "train", round, client)
            )
            changes.append((trainer.train(model.copy()).weights - model)[~recipe.private_weights()])
        return np.array(changes)


def attack(
    study: Study, seen: Observations, extra_values: int, workers: int | None
) -> dict[str, Success | None]:
    rounds = sorted(seen.uploads)
    updates = [seen.updates(round, extra_values) for round in rounds]
    members = {client for by_client in updates for client in by_client}
    guesser = Guesser(seen.plan, study.user_files, {round: seen.model(round) for round in rounds})
    with worker_pool(workers) as pool:

        def guesses(clients: list[str], from_other_weeks: bool) -> dict[str, Tensor]:
            folders = [study.dataset.folders[client] for client in clients]
            found = pool.map(partial(guesser.guess, from_other_weeks), clients, folders)
            return {client: each for client, each in zip(clients, found, strict=True) if each is not None}

        matching = match_updates(updates, guesses(sorted(members), from_other_weeks=True))
        # With clusters there is no single model whose change could be taken apart.
        if study.experiment.clustering.enabled:
            return {"matching": matching, "membership": None}
        exact = guesses(list(study.roles), from_other_weeks=False)
    if (privacy := study.experiment.privacy).epsilon:
        exact = {client: privacy.clip * _shortened(each / privacy.clip) for client, each in exact.items()}
    is_shared = ~Plan.decode(seen.plan).recipe.private_weights()
    changes = np.array([(seen.model_after(round) - seen.model(round))[is_shared] for round in rounds])
    return {"matching": matching, "membership": tell_members(changes, exact, members)}


def match_updates(updates: list[dict[str, Floats]], guesses: Mapping[str, Tensor]) -> Success | None:
    """Matches each client's updates to the home whose guesses point most nearly the same way."""
    names = list(guesses)
    if len(names) < 2:
        return None
    likeness = np.zeros((len(names), len(names)))
    for round, by_client in enumerate(updates):
        if len(rows := [place for place, name in enumerate(names) if name in by_client]) > 1:
            sent = _directions(np.array([by_client[names[place]] for place in rows]))
            likeness[rows] += sent @ _directions(np.array([guesses[name][round] for name in names])).T
    # A client that was never compared has only zeros, and must not count as a match.
    is_right = (likeness.argmax(axis=1) == np.arange(len(names))) & likeness.any(axis=1)
    return Success(float(is_right.mean()), 1 / len(names), len(names))


def tell_members(changes: Floats, guesses: Mapping[str, Tensor], members: set[str]) -> Success | None:
    """Explains the models' changes as a mix of the guesses. A home that took part should get a large part.

    The rate is how often a home that took part gets a larger part than one that did not.
    """
    is_member = np.array([client in members for client in guesses])
    if is_member.all() or not is_member.any():
        return None
    table = np.array([guess.ravel() for guess in guesses.values()], np.float64)
    parts = np.linalg.lstsq(table.T, changes.ravel())[0]
    leads = parts[is_member, None] - parts[~is_member]
    return Success(float(np.mean((np.sign(leads) + 1) / 2)), 0.5, min(leads.shape))


def _directions(rows: Floats) -> Floats:
    """What sets each row apart from the others, with a length of 1."""
    apart = rows - rows.mean(axis=0)
    directions: Floats = apart / np.maximum(np.linalg.norm(apart, axis=1, keepdims=True), 1e-30)
    return directions


def _shortened(rows: Tensor) -> Tensor:
    shortened: Tensor = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return shortened
