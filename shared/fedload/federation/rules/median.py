"""Coordinate median (Yin et al., 2018): median_k w_k, for each weight separately."""

import numpy as np

from fedload.basics import Floats
from fedload.federation.rules.base import NoSettings, Round, Rule, State


def median(round: Round, settings: NoSettings) -> tuple[Floats, State]:
    return np.median([update.weights for update in round.updates], axis=0), {}


MEDIAN = Rule(median, needs_whole_updates=True)
