"""Adam on a flat vector, with Keras's constants and arithmetic."""

import math

import numpy as np

from fedload.basics import Tensor

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7


class Adam:
    def __init__(self, size: int) -> None:
        self._mean = np.zeros(size, np.float32)
        self._square = np.zeros(size, np.float32)
        self._steps = 0

    def step(self, gradient: Tensor, learning_rate: float) -> Tensor:
        """What to subtract from the weights."""
        self._steps += 1
        self._mean += (gradient - self._mean) * (1 - _BETA_1)
        self._square += (gradient * gradient - self._square) * (1 - _BETA_2)
        rate = learning_rate * math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        change: Tensor = rate * self._mean / (np.sqrt(self._square) + _EPSILON)
        return change
