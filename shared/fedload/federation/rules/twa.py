"""Temporally weighted aggregation (Chen et al., 2020): the mean of every client's latest model,
weighted by n_k (e / 2)^-(t - t_k), t_k being the round of that upload.
"""

import math
from dataclasses import replace

import numpy as np

from fedload.basics import Floats
from fedload.federation.rules.base import NoSettings, Round, Rule, State, Update


def twa(round: Round, settings: NoSettings) -> tuple[Floats, State]:
    fresh = {
        update.client: np.concatenate([[round.number, update.samples], update.weights])
        for update in round.updates
    }
    latest = sorted({**round.state, **fresh}.items())
    updates = [Update(client, entry[2:], int(entry[1])) for client, entry in latest]
    shares = [entry[1] * (math.e / 2) ** (entry[0] - round.number) for _, entry in latest]
    return round.model + replace(round, updates=updates).mean_change(shares), fresh


TWA = Rule(twa, needs_whole_updates=True)
