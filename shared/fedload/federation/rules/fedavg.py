"""FedAvg (McMahan et al., 2017): w + step * sum_k p_k (w_k - w), p_k being a share of the samples."""

from pydantic import PositiveFloat

from fedload.basics import Document, Floats
from fedload.federation.rules.base import Rule, State, SummedRound


class Settings(Document):
    step: PositiveFloat = 1.0


def fedavg(round: SummedRound, settings: Settings) -> tuple[Floats, State]:
    return round.model + settings.step * round.mean_change(), {}


FEDAVG = Rule(fedavg, Settings, needs_single_updates=False)
