"""Random numbers as an input of the plan. The client draws them, so the seed decides them everywhere."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import tensorflow as tf


class Draws:
    """Hands out the next entries of a vector of uniform numbers. With no vector, it only counts them."""

    def __init__(self, uniforms: Any = None) -> None:
        self._uniforms, self.count = uniforms, 0
        self.placeholders: set[Any] = set()  # the operations that stand in for draws, if there is no vector

    @contextmanager
    def replacing_tensorflows(self) -> Iterator[None]:
        """Keras's layers draw through these functions, whatever their seeds."""
        replaced = [
            (tf.nn.experimental, "stateless_dropout", self._dropout),
            (tf.random, "stateless_uniform", self._uniform),
            (tf.random, "stateless_normal", self._normal),
        ]
        with ExitStack() as stack:
            for module, name, function in replaced:
                stack.enter_context(patch.object(module, name, function))
            yield

    def _take(self, shape: Any) -> Any:
        sizes = [
            int(tf.get_static_value(size)) for size in (tf.unstack(shape) if tf.is_tensor(shape) else shape)
        ]
        first, self.count = self.count, self.count + math.prod(sizes)
        if self._uniforms is None:
            self.placeholders.add((halves := tf.fill(sizes, 0.5)).op)
            return halves
        return tf.reshape(tf.slice(self._uniforms, [first], [self.count - first]), sizes)

    def _dropout(self, inputs: Any, rate: float, seed: Any, noise_shape: Any = None) -> Any:
        is_kept = self._take(inputs.shape if noise_shape is None else noise_shape) >= rate
        return inputs * (tf.cast(is_kept, inputs.dtype) / (1 - rate))

    def _uniform(
        self, shape: Any, seed: Any, minval: Any = 0, maxval: Any = 1, dtype: Any = "float32"
    ) -> Any:
        low, high = (tf.cast(each, tf.float32) for each in (minval, maxval))
        values = low + self._take(shape) * (high - low)
        return values if tf.as_dtype(dtype).is_floating else tf.cast(tf.floor(values), dtype)

    def _normal(self, shape: Any, seed: Any, mean: Any = 0, stddev: Any = 1, dtype: Any = "float32") -> Any:
        """This is the Box-Muller transform."""
        radius = tf.sqrt(-2 * tf.math.log(1 - self._take(shape)))
        return mean + stddev * radius * tf.cos(2 * math.pi * self._take(shape))
