"""The sample of a large fleet: the clients that take part in the opening, the evaluations and the scoring.

Any other client only trains, when it is drawn for a round.
"""

from collections import defaultdict
from collections.abc import Mapping

from fedload.basics import Role
from fedload.experiment.schema import DataSettings
from fedload.hashing import random_stream

SEPARATOR = "~"  # A generated client's name is that of its home, this mark, and a number.


def home_of(client: str, data: DataSettings) -> str:
    """The real home whose readings the client has, or was generated from."""
    return client.rpartition(SEPARATOR)[0] if data.generate else client


def draw_sample(roles: Mapping[str, Role], data: DataSettings) -> set[str]:
    """Draws from the training and the testing clients in proportion.

    The sample has at most one client of a home, so that the intervals count independent homes. It does not
    depend on the run's seed, so that a sweep's runs score the same clients.
    """
    if data.sample == "all" and not data.generate:
        return set(roles)
    random, by_home = random_stream(0, "sample"), defaultdict(list)
    for client in roles:
        by_home[home_of(client, data)].append(client)
    candidates = [clients[random.integers(len(clients))] for clients in by_home.values()]
    shuffled = [candidates[place] for place in random.permutation(len(candidates))]
    training, testing = ([name for name in shuffled if roles[name] == role] for role in ("train", "test"))
    size = len(shuffled) if data.sample == "all" else min(data.sample, len(shuffled))
    tested = min(max(round(size * len(testing) / len(shuffled)), bool(testing)), size - 1)
    return {*training[: size - tested], *testing[:tested]}
