"""Training and forecasting with one client's windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Indices, Tensor
from fedload.client.adam import Adam
from fedload.client.batches import chunks, in_batches, training_batches
from fedload.client.runtime import Runtime
from fedload.errors import FedloadError
from fedload.series.windows import Windows


class Epoch(NamedTuple):
    weights: Tensor
    loss: float


@dataclass(frozen=True)
class Learner:
    runtime: Runtime
    windows: Windows

    def train(
        self, weights: Tensor, epochs: int, learning_rate: float, random: np.random.Generator
    ) -> Iterator[Epoch]:
        """On the training period, with an optimizer that starts afresh."""
        origins = self.windows.origins("train")
        adam = Adam(len(weights))
        for _ in range(epochs):
            losses = []
            shuffled = random.permutation(origins)
            with np.errstate(over="ignore", invalid="ignore"):  # reported below, by its cause
                for batch in training_batches(self.windows, shuffled, self.runtime.batch_size):
                    gradient, loss = self.runtime.gradient(weights, *batch)
                    weights = weights - adam.step(gradient, learning_rate)
                    losses.append(loss)
            if not (np.isfinite(weights).all() and np.isfinite(losses).all()):
                raise FedloadError("Training diverged. Lower the learning rate.")
            yield Epoch(weights, float(np.mean(losses)))

    def forecast(self, weights: Tensor, origins: Indices) -> Floats:
        """In the data's unit, with a row for each origin and a column for each lead time."""
        size = self.runtime.batch_size
        parts = [np.empty((0, self.windows.layout.horizon))]
        for chunk in chunks(origins, size):
            inputs, offset, scale = self.windows.encoder.encode(chunk)
            outputs = [self.runtime.predict(weights, batch) for batch in in_batches(inputs, size)]
            parts.append(offset + scale * np.concatenate(outputs)[: len(chunk)])
        forecasts = np.concatenate(parts)
        if not np.isfinite(forecasts).all():
            raise FedloadError("The model's forecasts are not finite. Lower the learning rate.")
        return forecasts
