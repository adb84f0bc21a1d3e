"""Trimmed mean (Yin et al., 2018): each weight's mean without the floor(share * n) values at either end."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Round, Rule, State


class Settings(Document):
    share: Annotated[float, Field(ge=0, lt=0.5)] = 0.2


def trimmed_mean(round: Round, settings: Settings) -> tuple[Floats, State]:
    ranked = np.sort([update.weights for update in round.updates], axis=0)
    cut = int(settings.share * len(ranked))
    return ranked[cut : len(ranked) - cut].mean(axis=0), {}


TRIMMED_MEAN = Rule(trimmed_mean, Settings, needs_whole_updates=True)
