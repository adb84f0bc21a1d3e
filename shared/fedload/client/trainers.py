"""What a user's trainer is given, and what it returns. docs/extending.md shows how to write one."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Mask, Tensor
from fedload.client.descent import Correction, Stepper
from fedload.client.trainer import Trainer
from fedload.errors import DisclosableError
from fedload.models.spec import Layer


class TrainerResult(NamedTuple):
    change: Floats  # the trained weights less `client.weights`
    personal: Floats | None = None  # the weights of the client's own model, which never leave it
    metrics: Mapping[str, float] | None = None


class Batch(NamedTuple):
    """`Examples` explains the first four."""

    inputs: Tensor
    targets: Tensor
    sample_weight: Tensor
    error_scale: Tensor
    draws: Tensor  # uniform numbers that decide dropout, so all gradients on a batch share its masks


class LocalClient:
    """One client in one training task. Weights are flat vectors that hold the whole model."""

    def __init__(
        self,
        standard: Trainer,
        weights: Tensor,
        layers: tuple[Layer, ...],
        is_shared: Mask,
        memory: dict[str, Floats],
        *,
        correct: Correction | None = None,
        is_final: bool = False,
    ) -> None:
        self.weights = weights.copy()  # the model that the client was sent
        self.weights.flags.writeable = False
        self.memory = memory  # This dict is stored after the task, and comes back in the client's next one.
        self.is_final = is_final  # whether the rounds are over, so that only the personal model is used
        self.round, self.random = standard.round, standard.random
        self.epochs, self.learning_rate = standard.settings.epochs, standard.learning_rate
        self.samples = standard.learner.windows.samples("train")
        self.layers = {layer.name: slice(layer.start, layer.start + layer.size) for layer in layers}
        self.is_shared = is_shared.copy()
        self.losses: list[float] = []  # the loss of each gradient that was not personal
        self._standard, self._runtime, self._correct = standard, standard.learner.runtime, correct
        self._at_statistics = slice(len(weights) - self._runtime.statistics, None)
        self._statistics = weights[self._at_statistics]  # Each gradient that is not personal moves these.

    def batches(self, epochs: int | None = None) -> Iterator[Batch]:
        """The training period, shuffled anew for each epoch. By default there are `training.epochs`."""
        for _ in range(self.epochs if epochs is None else epochs):
            for examples in self._standard.learner.shuffled_batches(self.random):
                yield Batch(*examples, self.random.random(self._runtime.draws, np.float32))

    def gradient(self, weights: Floats, batch: Batch, *, personal: bool = False) -> tuple[Tensor, float]:
        """The gradient and the loss. Unless it is `personal`, the rule's client half may correct it."""
        current, at = self.with_shared_statistics(weights), self._at_statistics
        gradient, loss = self._raw_gradient(current, batch)
        if not personal:
            self._statistics = current[at] - gradient[at]
            self.losses.append(loss)
            gradient = self._correct(gradient, current) if self._correct else gradient
        gradient[at] = 0
        return gradient, loss

    def predict(self, weights: Floats, inputs: Floats) -> Tensor:
        """The model's outputs for a batch. `[..., 0]` is the forecast, on the scale of the targets."""
        return self._runtime.predict(self.as_weights(weights), np.asarray(inputs, np.float32))

    def optimizer(self, learning_rate: float | None = None) -> Callable[[Floats, Floats], Tensor]:
        """A new `training.optimizer`, as a function from the weights and a gradient to the next weights."""
        stepper = Stepper(len(self.weights))
        optimizer = self._standard.optimizer(self.learning_rate if learning_rate is None else learning_rate)

        def step(weights: Floats, gradient: Floats) -> Tensor:
            change = stepper.change(self.as_weights(gradient, "A gradient"), optimizer)
            return self._runtime.constrain(self.as_weights(weights) - change)

        return step

    def train(self, weights: Floats, correct: Correction | None = None, *, personal: bool = False) -> Tensor:
        """The standard training. `correct(gradient, weights)` may change each gradient."""
        step, current = self.optimizer(), self.as_weights(weights)
        for batch in self.batches():
            gradient, _ = self.gradient(current, batch, personal=personal)
            current = step(current, correct(gradient, current) if correct else gradient)
        return self.with_statistics(current) if personal else self.with_shared_statistics(current)

    def validation_rmse(self, weights: Floats) -> float | None:
        """The error on the client's validation period, in the data's unit. It is None without samples."""
        squares = self._standard.learner.squared_errors(self.as_weights(weights), "validation")
        return float(np.sqrt(squares.mean())) if len(squares) else None

    def with_statistics(self, weights: Floats) -> Tensor:
        """A copy of the weights, with the mean statistics that they give on the training period."""
        current, at = self.as_weights(weights).copy(), self._at_statistics
        if not self._runtime.statistics:
            return current
        # A layer moves its statistic by a fixed rate times the distance from the batch's own value.
        # So from zero it moves by minus the rate times that value, and from one by the rate more.
        current[at] = 0
        from_zero = np.mean(
            [self._raw_gradient(current, last := each)[0][at] for each in self.batches(1)], axis=0
        )
        before, current[at] = self._raw_gradient(current, last)[0][at], 1
        rates = self._raw_gradient(current, last)[0][at] - before
        current[at] = np.divide(-from_zero, rates, out=self._statistics.copy(), where=rates > 1e-6)
        return current

    def with_shared_statistics(self, weights: Floats) -> Tensor:
        current = self.as_weights(weights).copy()
        current[self._at_statistics] = self._statistics
        return current

    def as_weights(self, values: object, name: str = "The weights") -> Tensor:
        if not (isinstance(values, np.ndarray) and values.shape == self.weights.shape):
            found = f"shape {values.shape}" if isinstance(values, np.ndarray) else type(values).__name__
            raise DisclosableError(f"{name} must be an array of shape {self.weights.shape}, not {found}.")
        return np.asarray(values, np.float32)

    def _raw_gradient(self, weights: Tensor, batch: Batch) -> tuple[Tensor, float]:
        if not isinstance(batch, Batch):
            raise DisclosableError(
                "A batch must come from client.batches(). Change one with its _replace method."
            )
        parts = batch if self._runtime.draws else batch[:-1]
        return self._runtime.gradient(weights, *(np.asarray(part, np.float32) for part in parts))
