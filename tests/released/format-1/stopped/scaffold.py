"""A rule of your own: SCAFFOLD (Karimireddy et al., 2020). Run it with scaffold.toml.

The server keeps c, its estimate of the fleet's gradient, and each client keeps its own c_k.
A client adds c - c_k to every gradient, so that it drifts less toward its own optimum.
"""

import numpy as np

from fedload.basics import Document, Floats
from fedload.federation.rules.base import BROADCAST, ClientHalf, Round, Rule, State


class Settings(Document):
    step: float = 1.0


class Client(ClientHalf):
    def correct(self, gradient: Floats, weights: Floats) -> Floats:
        return gradient + self._or_zero(self.broadcast) - self._or_zero(self.memory)

    def finish(self, weights: Floats, steps: int, learning_rate: float) -> Floats:
        change = (self.start - weights) / (steps * learning_rate) - self._or_zero(self.broadcast)
        self.memory = self._or_zero(self.memory) + change
        return change

    def _or_zero(self, values: Floats | None) -> Floats:
        return np.zeros_like(self.start) if values is None else values


def aggregate(round: Round, settings: Settings) -> tuple[Floats, State]:
    change = np.sum([update.extra for update in round.updates], axis=0) / round.fleet_size
    model = round.model + settings.step * (round.plain_mean() - round.model)
    return model, {BROADCAST: round.state.get(BROADCAST, 0) + change}


scaffold = Rule(aggregate, Settings, Client, extra_values=lambda weights: weights)
