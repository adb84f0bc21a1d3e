"""A Keras model as two pure TensorFlow functions over one flat weight vector."""

import importlib
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.models import MODELS
from fedload.models.spec import Layer, ModelSpec

# Unrolling is what lets a recurrent layer convert, and its cost grows faster than its length.
MOST_UNROLLED_STEPS = 336


def _relu_gradient(operation: Any, upstream: Any) -> Any:
    return upstream * tf.cast(operation.outputs[0] > 0, upstream.dtype)


# LiteRT has no ReluGrad, so the same gradient is spelled in operations that it has.
tf.RegisterGradient("PlainRelu")(_relu_gradient)


def build_model(spec: ModelSpec, seed: int) -> keras.Model:
    keras.backend.clear_session()  # restarts the numbering of layer names
    keras.utils.set_random_seed(seed)
    return importlib.import_module(MODELS[spec.name].module).build(spec)


def flat_weights(model: keras.Model) -> Tensor:
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_variables])


class TracedModel:
    """Also the `tensorflow` runtime, which is the reference for the LiteRT one."""

    def __init__(self, model: keras.Model, spec: ModelSpec) -> None:
        self._model = model
        self._shapes = [tuple(weight.shape) for weight in model.trainable_variables]
        self._sizes = [math.prod(shape) for shape in self._shapes]
        self._constants = [weight.numpy() for weight in model.non_trainable_variables]
        self.batch_size = spec.batch_size
        self._refuse_state(spec)
        if spec.runtime == "litert":
            _unroll(model, spec)

        weights = tf.TensorSpec([sum(self._sizes)], name="weights")
        inputs = tf.TensorSpec([spec.batch_size, *spec.input_shape], name="inputs")
        targets = tf.TensorSpec([spec.batch_size, spec.horizon], name="targets")
        emphasis = tf.TensorSpec(targets.shape, name="emphasis")
        self.traced_gradient = _trace(self._gradient, weights, inputs, targets, emphasis)
        self.traced_predict = _trace(self._predict, weights, inputs)

    def gradient(
        self, weights: Tensor, inputs: Tensor, targets: Tensor, emphasis: Tensor
    ) -> tuple[Tensor, float]:
        gradient, loss = self.traced_gradient(weights, inputs, targets, emphasis)
        return gradient.numpy(), float(loss)

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return np.asarray(self.traced_predict(weights, inputs))

    def layers(self) -> tuple[Layer, ...]:
        places: dict[str, Layer] = {}
        start = 0
        for weight, size in zip(self._model.trainable_variables, self._sizes, strict=True):
            name = self._owner(weight)
            first = places[name].start if name in places else start
            start += size
            places[name] = Layer(name=name, start=first, size=start - first)
        return tuple(places.values())

    def _gradient(self, weights: Any, inputs: Any, targets: Any, emphasis: Any) -> tuple[Any, Any]:
        with tf.compat.v1.get_default_graph().gradient_override_map({"Relu": "PlainRelu"}):
            outputs, penalties = self._call(weights, inputs, training=True)
        loss = tf.reduce_sum(emphasis * tf.square(outputs - targets)) + sum(penalties)
        return tf.gradients(loss, weights)[0], loss

    def _predict(self, weights: Any, inputs: Any) -> Any:
        return self._call(weights, inputs, training=False)[0]

    def _call(self, weights: Any, inputs: Any, training: bool) -> tuple[Any, list[Any]]:
        pieces = map(tf.reshape, tf.split(weights, self._sizes), self._shapes)
        outputs, _, penalties = self._model.stateless_call(
            list(pieces), self._constants, inputs, training=training, return_losses=True
        )
        return outputs, penalties

    def _refuse_state(self, spec: ModelSpec) -> None:
        """A layer that draws random numbers or keeps statistics changes a variable as it trains."""
        probe = np.ones((spec.batch_size, *spec.input_shape), np.float32)
        model = self._model
        _, after = model.stateless_call(model.trainable_variables, self._constants, probe, training=True)
        for weight, old, new in zip(model.non_trainable_variables, self._constants, after, strict=True):
            if not np.array_equal(old, new):
                raise FedloadError(
                    f"Layer {self._owner(weight)!r} draws random numbers or keeps state while it "
                    "trains, as dropout and batch normalization do. A plan cannot: remove it."
                )

    def _owner(self, weight: Any) -> str:
        layers = self._model.layers
        return next(str(layer.name) for layer in layers if any(weight is v for v in layer.variables))


def _trace(function: Any, *arguments: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*arguments)


def _unroll(model: keras.Model, spec: ModelSpec) -> None:
    for layer in _recurrent_layers(model):
        if spec.input_shape[0] > MOST_UNROLLED_STEPS:
            raise FedloadError(
                f"A recurrent layer converts with a look-back of at most {MOST_UNROLLED_STEPS} steps. "
                'Shorten model.lookback, or set runtime = "tensorflow".'
            )
        layer.unroll = True


def _recurrent_layers(layer: Any) -> Iterator[Any]:
    if isinstance(layer, keras.layers.RNN):
        yield layer
    elif isinstance(layer, keras.layers.Bidirectional):
        yield from (layer.forward_layer, layer.backward_layer)
    for inner in getattr(layer, "layers", ()):
        yield from _recurrent_layers(inner)
