"""A simulated faulty client. The server corrupts the update, so the fault is the same on every back end."""

import math
from dataclasses import dataclass

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.experiment.schema import FaultSettings
from fedload.updates.transform import Transform


@dataclass(frozen=True)
class Fault(Transform):
    settings: FaultSettings
    random: np.random.Generator

    def decode(self, body: bytes, reference: Tensor) -> Floats:
        start = reference.astype(np.float64)
        return start + self._corrupt(self.rest.decode(body, reference) - start)

    def _corrupt(self, change: Floats) -> Floats:
        fault, strength = self.settings.fault, self.settings.strength
        if fault == "noise":
            return change + strength * math.sqrt(np.mean(change**2)) * self.random.normal(size=len(change))
        return change * (strength if fault == "scale" else -strength)
