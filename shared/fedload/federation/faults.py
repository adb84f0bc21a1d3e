"""Which clients an experiment makes drop out, answer late or send corrupted updates."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime

from fedload.basics import DAY, Role
from fedload.experiment.schema import Experiment
from fedload.feeders.orders import Span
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


def is_away(experiment: Experiment, client: str, day: date, *, at_random: bool = False) -> bool:
    """Whether a client misses a day of a schedule. With `at_random`, `faults.dropout` counts too."""
    if any(each.client == client and each.start <= day < each.end for each in experiment.faults.away):
        return True
    if not (at_random and experiment.faults.dropout):
        return False
    return (
        random_stream(experiment.seed, "away", day.toordinal(), client).random() < experiment.faults.dropout
    )


def away_days(experiment: Experiment, client: str, span: Span) -> tuple[int, ...]:
    """The start of each day that a client misses within one long sum. It never misses the first."""
    starts = range(span.end - DAY, span.start + DAY - 1, -DAY)
    days = {start: datetime.fromtimestamp(start + DAY, UTC).date() for start in starts}
    return tuple(start for start, day in days.items() if is_away(experiment, client, day, at_random=True))
