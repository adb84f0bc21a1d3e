"""Faults as an experiment. The server plays them, so that they are the same on every back end."""

import math
from collections.abc import Sequence

import numpy as np

from fedload.basics import Floats
from fedload.federation.blobs import Blobs
from fedload.federation.decoding import shared_part
from fedload.federation.rules.base import Update
from fedload.federation.state import RunState
from fedload.hashing import random_stream


def dropouts(state: RunState, cohort: Sequence[str]) -> list[str]:
    """Their number is rounded at random, so that it is the share that was asked for on average."""
    random = random_stream(state.experiment.seed, "dropout", state.round)
    count = math.floor(state.experiment.faults.dropout * len(cohort) + random.random())
    return sorted(cohort[place] for place in random.permutation(len(cohort))[:count])


def slow_clients(state: RunState) -> list[str]:
    return _some_trainers(state, state.experiment.faults.slow, "slow")


def faulty_clients(state: RunState) -> list[str]:
    return _some_trainers(state, state.experiment.faults.faulty, "faulty")


def with_faults(state: RunState, updates: Sequence[Update], blobs: Blobs) -> list[Update]:
    """The updates, with those of the faulty clients spoiled."""
    faulty = set(faulty_clients(state))

    def spoil(update: Update) -> Update:
        start = shared_part(state, state.cluster(update.client).model, blobs)
        return update._replace(weights=start + spoiled(state, update.client, update.weights - start))

    return [spoil(update) if update.client in faulty else update for update in updates]


def spoiled(state: RunState, client: str, change: Floats) -> Floats:
    """What a faulty client makes of its change to the model."""
    faults = state.experiment.faults
    if faults.fault == "noise":
        noise = random_stream(state.experiment.seed, "noise", state.round, client).normal(size=len(change))
        return change + faults.strength * math.sqrt(np.mean(change**2)) * noise
    return change * (faults.strength if faults.fault == "scale" else -faults.strength)


def _some_trainers(state: RunState, share: float, purpose: str) -> list[str]:
    """The same throughout a run, and at least one if any are asked for."""
    names = sorted(name for name, role in state.enrolled.items() if role == "train")
    count = max(round(share * len(names)), share > 0)
    order = random_stream(state.experiment.seed, purpose).permutation(len(names))
    return sorted(names[place] for place in order[:count])
