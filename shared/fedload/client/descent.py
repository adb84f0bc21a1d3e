"""Gradient descent on a flat vector: Adam, with Keras's constants and arithmetic."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fedload.basics import Mask, Tensor
from fedload.client.batches import Examples
from fedload.client.runtime import Runtime
from fedload.errors import FedloadError

_BETA_1, _BETA_2 = 0.9, 0.999


class Adam(NamedTuple):
    learning_rate: float
    epsilon: float = 1e-7


class Descent:
    def __init__(self, runtime: Runtime, weights: Tensor, trainable: Mask | None = None) -> None:
        self.weights = weights
        self._runtime = runtime
        self._trainable = trainable
        self._mean = np.zeros_like(weights)
        self._square = np.zeros_like(weights)
        self._steps = 0

    def follow(self, batches: Iterable[Examples], adam: Adam) -> float:
        """Take a step for each batch, and give their mean loss."""
        with np.errstate(over="ignore", invalid="ignore"):  # reported below, by its cause
            losses = [self._step(batch, adam) for batch in batches]
        if not (np.isfinite(self.weights).all() and np.isfinite(losses).all()):
            raise FedloadError("Training diverged. Lower the learning rate.")
        return float(np.mean(losses))

    def _step(self, batch: Examples, adam: Adam) -> float:
        gradient, loss = self._runtime.gradient(self.weights, *batch)
        if self._trainable is not None:
            gradient = gradient * self._trainable
        self._steps += 1
        self._mean += (gradient - self._mean) * (1 - _BETA_1)
        self._square += (gradient * gradient - self._square) * (1 - _BETA_2)
        rate = adam.learning_rate * math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        self.weights = self.weights - rate * self._mean / (np.sqrt(self._square) + adam.epsilon)
        return loss
