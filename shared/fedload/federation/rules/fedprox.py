"""FedProx (Li et al., 2020): FedAvg, where each client adds (mu / 2) |w_k - w|^2 to its loss."""

from pydantic import NonNegativeFloat

from fedload.basics import Document, Floats
from fedload.federation.rules.base import ClientHalf, Rule, State, SummedRound


class Settings(Document):
    mu: NonNegativeFloat = 0.01


class Proximal(ClientHalf):
    def correct(self, gradient: Floats, weights: Floats) -> Floats:
        mu: float = self.settings.mu
        return gradient + mu * (weights - self.start)


def fedprox(round: SummedRound, settings: Settings) -> tuple[Floats, State]:
    return round.model + round.mean_change(), {}


FEDPROX = Rule(fedprox, Settings, Proximal, needs_single_updates=False)
