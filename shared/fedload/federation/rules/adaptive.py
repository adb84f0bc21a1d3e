"""FedAdagrad, FedAdam and FedYogi (Reddi et al., 2021), which differ in one line.

D = sum_k p_k (w_k - w);  m = beta_1 m + (1 - beta_1) D;  w + step m / (sqrt(v) + tau), where v becomes
v + D^2,  or beta_2 v + (1 - beta_2) D^2,  or v - (1 - beta_2) D^2 sign(v - D^2).
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Rule, State, SummedRound


class AdagradSettings(Document):
    step: PositiveFloat = 0.01
    beta_1: Annotated[float, Field(ge=0, lt=1)] = 0.9
    tau: PositiveFloat = 0.001


class Settings(AdagradSettings):
    beta_2: Annotated[float, Field(ge=0, lt=1)] = 0.99


def fedadagrad(round: SummedRound, settings: AdagradSettings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: v + square)


def fedadam(round: SummedRound, settings: Settings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: settings.beta_2 * v + (1 - settings.beta_2) * square)


def fedyogi(round: SummedRound, settings: Settings) -> tuple[Floats, State]:
    return _adapt(round, settings, lambda v, square: v - (1 - settings.beta_2) * square * np.sign(v - square))


def _adapt(
    round: SummedRound, settings: AdagradSettings, next_v: Callable[[Floats, Floats], Floats]
) -> tuple[Floats, State]:
    change, zeros = round.mean_change(), np.zeros(len(round.model))
    m = settings.beta_1 * round.state.get("m", zeros) + (1 - settings.beta_1) * change
    v = next_v(round.state.get("v", zeros), change**2)
    return round.model + settings.step * m / (np.sqrt(v) + settings.tau), {"m": m, "v": v}


FEDADAGRAD = Rule(fedadagrad, AdagradSettings, needs_single_updates=False)
FEDADAM = Rule(fedadam, Settings, needs_single_updates=False)
FEDYOGI = Rule(fedyogi, Settings, needs_single_updates=False)
