"""Where a Keras model's variables lie in the flat vector: first the trained ones, then the statistics."""

import math
from itertools import groupby
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fedload.basics import Tensor
from fedload.models.spec import STATISTICS, Layer, ModelSpec


class Variables:
    def __init__(self, model: keras.Model, spec: ModelSpec) -> None:
        self._model = model
        self._fixed = [each.numpy() for each in model.non_trainable_variables]
        # A statistic, such as a moving mean, is a number that a training step changes without a gradient.
        probe = np.random.default_rng(0).normal(size=(2, *spec.input_shape)).astype(np.float32)
        _, after = model.stateless_call(model.trainable_variables, self._fixed, probe, training=True)
        self.statistics = [
            place
            for place, (old, new) in enumerate(zip(self._fixed, after, strict=True))
            if old.dtype.kind == "f" and not np.array_equal(old, new)
        ]
        self.all = [
            *model.trainable_variables,
            *(model.non_trainable_variables[each] for each in self.statistics),
        ]
        self.sizes = [math.prod(each.shape) for each in self.all]

    def flat(self) -> Tensor:
        return np.concatenate(
            [np.ravel(_constrained(each, each.numpy())) for each in self.all], dtype=np.float32
        )

    def assign(self, weights: Tensor) -> None:
        trainable, others = self.split(tf.constant(weights))
        for variable, values in zip(
            self.all, [*trainable, *(others[each] for each in self.statistics)], strict=True
        ):
            variable.assign(values)

    def split(self, weights: Any) -> tuple[list[Any], list[Any]]:
        """The model's trainable and other variables, as `stateless_call` takes them."""
        pieces = list(
            map(tf.reshape, tf.split(weights, self.sizes), (tuple(each.shape) for each in self.all))
        )
        count, others = len(self._model.trainable_variables), list(self._fixed)
        for place, variable, values in zip(self.statistics, self.all[count:], pieces[count:], strict=True):
            # Noise or a codec can push a variance below zero.
            others[place] = tf.abs(values) if "variance" in variable.name else values
        return pieces[:count], others

    def constrained(self, weights: Any) -> Any:
        pieces = zip(self.all, tf.split(weights, self.sizes), strict=True)
        return tf.concat(
            [tf.reshape(_constrained(each, tf.reshape(values, each.shape)), [-1]) for each, values in pieces],
            0,
        )

    @property
    def has_constraints(self) -> bool:
        return any(each.constraint for each in self.all)

    def layers(self) -> tuple[Layer, ...]:
        count = len(self._model.trainable_variables)
        names = [self.owner(each) + STATISTICS * (place >= count) for place, each in enumerate(self.all)]
        starts, layers = np.cumsum([0, *self.sizes]).tolist(), []
        for name, run in groupby(range(len(names)), names.__getitem__):
            first, *_ = places = list(run)
            layers.append(Layer(name=name, start=starts[first], size=starts[places[-1] + 1] - starts[first]))
        return tuple(layers)

    def owner(self, variable: Any) -> str:
        """A variable that the model holds itself, outside any layer, goes by the model's name."""
        owners = (layer for layer in self._model.layers if any(variable is each for each in layer.variables))
        return str(next(owners, self._model).name)


def _constrained(variable: Any, values: Any) -> Any:
    return variable.constraint(values) if variable.constraint else values
