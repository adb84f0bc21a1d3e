"""Inverse distance aggregation (Yeganeh et al., 2020): p_k ~ 1 / |w_k - mean_j w_j|_1."""

import numpy as np

from fedload.basics import Floats
from fedload.federation.rules.base import NoSettings, Round, Rule, State


def ida(round: Round, settings: NoSettings) -> tuple[Floats, State]:
    mean = round.plain_mean()
    distances = np.array([np.abs(update.weights - mean).sum() for update in round.updates])
    return round.model + round.mean_change(1 / distances) if distances.all() else mean, {}


IDA = Rule(ida)
