"""Training and forecasting with one client's windows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Period, Tensor
from fedload.client.batches import Examples, batches, chunks, in_batches, training_examples, usual_scale
from fedload.client.descent import Correction, Descent, Optimizer
from fedload.client.runtime import Runtime
from fedload.errors import DisclosableError
from fedload.series.encoders.base import Encoded
from fedload.series.windows import Windows


class Epoch(NamedTuple):
    weights: Tensor
    loss: float


@dataclass(frozen=True)
class Learner:
    runtime: Runtime
    windows: Windows
    _actuals: dict[Period, Floats] = field(default_factory=dict, init=False)

    def train(
        self,
        weights: Tensor,
        epochs: int,
        optimizer: Optimizer,
        random: np.random.Generator,
        correct: Correction | None = None,
    ) -> Iterator[Epoch]:
        """Trains on the training period, with an optimizer that starts afresh."""
        descent = Descent(self.runtime, weights, random, correct)
        for _ in range(epochs):
            loss = descent.follow(self.shuffled_batches(random), optimizer)
            yield Epoch(descent.weights, loss)

    def shuffled_batches(self, random: np.random.Generator) -> Iterator[Examples]:
        size = self.runtime.batch_size
        for rows in chunks(self.windows, random.permutation(len(self.windows.origins("train"))), size):
            yield from batches(training_examples(self.windows, rows, self._usual_scale), size)

    def forecast(self, weights: Tensor, period: Period) -> Floats:
        """A forecast from each of the period's origins, in the form that `decode` gives."""
        everything = np.arange(len(self.windows.origins(period)))
        parts = [
            predict(self.runtime, weights, self.windows.encoded(period, rows))
            for rows in chunks(self.windows, everything, self.runtime.batch_size)
        ]
        return np.concatenate(parts) if parts else np.empty((0, *self.runtime.output_shape))

    def predictor(self, weights: Tensor) -> Callable[[Encoded], Floats]:
        return partial(predict, self.runtime, weights)

    def squared_errors(self, weights: Tensor, period: Period) -> Floats:
        """The squared error of each sample, in time order."""
        if period not in self._actuals:
            self._actuals[period] = self.windows.actuals(self.windows.origins(period))
        errors = self.forecast(weights, period)[..., 0] - self._actuals[period]
        squares: Floats = errors[~np.isnan(errors)] ** 2
        return squares

    @cached_property
    def _usual_scale(self) -> float:
        return usual_scale(self.windows)


def predict(runtime: Runtime, weights: Tensor, encoded: Encoded) -> Floats:
    outputs = [runtime.predict(weights, batch) for batch in in_batches(encoded.inputs, runtime.batch_size)]
    return decode(np.concatenate(outputs)[: len(encoded.inputs)], encoded)


def decode(outputs: Tensor, encoded: Encoded) -> Floats:
    """Converts a model's outputs to the data's unit.

    The axes are the origin, the lead time, and the forecast followed by the two ends of any band.
    """
    _, offset, scale, floor = encoded
    if offset.shape[1] > 1:  # A forecast of a calendar day may be shorter than the model's outputs.
        outputs = outputs[:, : offset.shape[1]]
    forecasts: Floats = np.maximum(offset[..., None] + scale[..., None] * outputs, floor[..., None])
    if not np.isfinite(forecasts).all():
        raise DisclosableError("The model's forecasts are not finite. Lower the learning rate.")
    return with_ordered_band(forecasts)


def with_ordered_band(forecasts: Floats) -> Floats:
    """Widens any band, in place, until it holds the forecast. So its ends cannot cross."""
    if forecasts.shape[-1] > 1:
        forecasts[..., 1] = np.minimum(forecasts[..., 1], forecasts[..., 0])
        forecasts[..., 2] = np.maximum(forecasts[..., 2], forecasts[..., 0])
    return forecasts
