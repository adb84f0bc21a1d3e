"""Which clients an experiment makes drop out, answer late or send corrupted updates."""

import math
from collections.abc import Mapping, Sequence

from fedload.basics import Role
from fedload.experiment.schema import Experiment
from fedload.hashing import random_stream


def dropouts(cohort: Sequence[str], experiment: Experiment, round: int) -> list[str]:
    """The clients that drop out. Their number is rounded at random, so that on average it fits the share."""
    random = random_stream(experiment.seed, "dropout", round)
    count = math.floor(experiment.faults.dropout * len(cohort) + random.random())
    return sorted(cohort[place] for place in random.permutation(len(cohort))[:count])


def slow_clients(roles: Mapping[str, Role], experiment: Experiment) -> set[str]:
    return _some_trainers(roles, experiment.faults.slow, experiment.seed, "slow")


def faulty_clients(roles: Mapping[str, Role], experiment: Experiment) -> set[str]:
    return _some_trainers(roles, experiment.faults.faulty, experiment.seed, "faulty")


def _some_trainers(roles: Mapping[str, Role], share: float, seed: int, purpose: str) -> set[str]:
    """Any share above zero picks at least one client."""
    names = sorted(name for name, role in roles.items() if role == "train")
    count = max(round(share * len(names)), share > 0)
    return {names[place] for place in random_stream(seed, purpose).permutation(len(names))[:count]}
