"""Playing rounds of a rule by hand."""

import numpy as np

from fedload.federation.rules import find_rule
from fedload.federation.rules.base import Round, Update


def write_rule(folder, finish="pass", aggregate="pass"):
    """FedAvg as a user's file, with a line of the test's own in each half. Gives its setting."""
    (folder / "mine.py").write_text(
        "import sys\n"
        "from fedload.errors import FedloadError\n"
        "from fedload.federation.rules.base import ClientHalf, Rule\n"
        "class Half(ClientHalf):\n"
        "    def finish(self, weights, steps, learning_rate):\n"
        f"        {finish}\n"
        "def aggregate(round, settings):\n"
        f"    {aggregate}\n"
        "    return round.model + round.mean_change(), {}\n"
        "rule = Rule(aggregate, client_half=Half)\n"
    )
    (folder / "mine.py").chmod(0o644)
    return f"aggregation.rule={folder}/mine.py:rule"


def play(name, rounds, start=(0.0,), distinctness=(), **settings):
    """The model after each round, which maps a client to (its change, its samples[, more])."""
    rule, chosen = find_rule(name, settings, ())
    model, state, models = np.array(start, float), {}, []
    for number, changes in enumerate(rounds, 1):
        updates = [
            Update(client, model + change, samples, **(more[0] if more else {}))
            for client, (change, samples, *more) in changes.items()
        ]
        model, changed = rule.aggregate(
            Round(number, model, updates, state, distinctness=np.array(distinctness)), chosen
        )
        state = state | dict(changed)
        models.append(model)
    return np.array(models)
