"""Gradient descent on a flat vector: plain, or Adam with Keras's constants and arithmetic."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from fedload.basics import Tensor
from fedload.client.batches import Examples
from fedload.client.runtime import Runtime
from fedload.errors import DivergedError
from fedload.protocol.results import MAX_NUMBER

_BETA_1, _BETA_2 = 0.9, 0.999


class Adam(NamedTuple):
    learning_rate: float
    epsilon: float = 1e-7


class Plain(NamedTuple):
    learning_rate: float


Optimizer: TypeAlias = Adam | Plain
# A correction takes a gradient and the weights, and returns the gradient to follow.
Correction: TypeAlias = Callable[[Tensor, Tensor], Tensor]


class Stepper:
    """An optimizer's state."""

    def __init__(self, size: int) -> None:
        self._mean, self._square = np.zeros(size, np.float32), np.zeros(size, np.float32)
        self._steps, self._scratch = 0, np.empty(size, np.float32)

    def change(self, gradient: Tensor, optimizer: Optimizer) -> Tensor:
        """What to subtract from the weights."""
        if isinstance(optimizer, Plain):
            return optimizer.learning_rate * gradient
        self._steps += 1
        # For a small model, making a new array for each term would cost a quarter of the gradient's time.
        mean, square, term = self._mean, self._square, self._scratch
        mean += np.multiply(np.subtract(gradient, mean, term), 1 - _BETA_1, term)
        square += np.multiply(np.subtract(np.square(gradient, term), square, term), 1 - _BETA_2, term)
        rate = optimizer.learning_rate * math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        change: Tensor = rate * mean
        change /= np.add(np.sqrt(square, term), optimizer.epsilon, term)
        return change


class Descent:
    def __init__(
        self,
        runtime: Runtime,
        weights: Tensor,
        random: np.random.Generator,
        correct: Correction | None = None,
    ) -> None:
        self.weights, self._random = weights, random
        self._runtime = runtime
        self._correct = correct
        self._stepper = Stepper(len(weights))

    def follow(self, batches: Iterable[Examples], optimizer: Optimizer) -> float:
        """Take a step for each batch, and give their mean loss."""
        with np.errstate(over="ignore", invalid="ignore"):  # The check below names the cause instead.
            losses = [self._step(batch, optimizer) for batch in batches]
        if not (np.isfinite(self.weights).all() and np.max(np.abs(losses)) < MAX_NUMBER):
            raise DivergedError("Training diverged. Lower the learning rate.")
        return float(np.mean(losses))

    def _step(self, batch: Examples, optimizer: Optimizer) -> float:
        draws = [self._random.random(self._runtime.draws, np.float32)] if self._runtime.draws else []
        gradient, loss = self._runtime.gradient(self.weights, *batch, *draws)
        statistics = slice(len(gradient) - self._runtime.statistics, None)
        moves = gradient[statistics].copy()
        if self._correct:
            gradient = self._correct(gradient, self.weights)
        change = self._stepper.change(gradient, optimizer)
        change[statistics] = moves  # The layers update these themselves, with no optimizer.
        self.weights = self._runtime.constrain(self.weights - change)
        return loss
