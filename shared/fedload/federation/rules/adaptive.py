"""FedAdagrad, FedAdam and FedYogi (Reddi et al., 2021), which differ in one line.

D = sum_k p_k (w_k - w);  m = beta_1 m + (1 - beta_1) D;  w + step m / (sqrt(v) + tau), where v becomes
v + D^2,  or beta_2 v + (1 - beta_2) D^2,  or v - (1 - beta_2) D^2 sign(v - D^2).
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Round, Rule, State


class AdagradSettings(Document):
    step: PositiveFloat = 0.01
    beta_1: Annotated[float, Field(ge=0, lt=1)] = 0.9
    tau: PositiveFloat = 0.001


class Settings(AdagradSettings):
    beta_2: Annotated[float, Field(ge=0, lt=1)] = 0.99


def fedadagrad(round: Round, settings: AdagradSettings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: v + square)


def fedadam(round: Round, settings: Settings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: settings.beta_2 * v + (1 - settings.beta_2) * square)


def fedyogi(round: Round, settings: Settings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: v - (1 - settings.beta_2) * square * np.sign(v - square))


def _adapt(
    round: Round, settings: AdagradSettings, next_v: Callable[[Floats, Floats], Floats]
) -> tuple[Floats, State]:
    change, zeros = round.mean_change(), np.zeros(len(round.model))
    m = settings.beta_1 * round.state.get("m", zeros) + (1 - settings.beta_1) * change
    v = next_v(round.state.get("v", zeros), change**2)
    return round.model + settings.step * m / (np.sqrt(v) + settings.tau), {"m": m, "v": v}


FEDADAGRAD = Rule(fedadagrad, AdagradSettings)
FEDADAM = Rule(fedadam, Settings)
FEDYOGI = Rule(fedyogi, Settings)
