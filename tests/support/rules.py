"""Playing rounds of a rule by hand."""

import numpy as np

from fedload.federation.rules import find_rule
from fedload.federation.rules.base import Round, Update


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
