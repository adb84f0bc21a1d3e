"""A Keras model as two pure TensorFlow functions over one flat weight vector."""

import importlib
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.models import MODELS
from fedload.models.fast_lstm import speed_up
from fedload.models.gradients import OVERRIDES
from fedload.models.loss import loss_factors
from fedload.models.spec import Layer, ModelSpec, require_unrollable
from fedload.user_code import UserFiles, load_object, user_code_errors


def build_model(spec: ModelSpec, seed: int, user_files: UserFiles = ()) -> keras.Model:
    keras.backend.clear_session()  # restarts the numbering of layer names
    keras.utils.set_random_seed(seed)
    build = (
        importlib.import_module(MODELS[spec.name].module).build
        if spec.name in MODELS
        else load_object(spec.name, user_files)
    )
    with user_code_errors(spec.name):
        model = build(spec)
    if not isinstance(model, keras.Model):
        raise FedloadError(f"{spec.name} must return a keras.Model, not {type(model).__name__}.")
    if spec.runtime == "litert" and any(_recurrent_layers(model)):
        require_unrollable(spec.input_shape[0])
    try:
        # This trial call also builds the model's weights.
        outputs = model(np.ones((2, *spec.input_shape), np.float32))
    except (ValueError, tf.errors.OpError) as error:
        raise FedloadError(f"{spec.name} does not take inputs of shape {spec.input_shape}.") from error
    if not tf.is_tensor(outputs) or math.prod(outputs.shape[1:]) != math.prod(spec.output_shape):
        raise FedloadError(
            f"{spec.name} must give {spec.horizon} x {spec.outputs} values for a sample: for each step of "
            "model.horizon a forecast and, with model.band, its 10th and 90th percentiles."
        )
    if not model.trainable_variables:
        raise FedloadError(f"{spec.name} has no weights to train.")
    return model


def flat_weights(model: keras.Model) -> Tensor:
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_variables])


class TracedModel:
    """A model's traced functions. They also serve as the `tensorflow` runtime, the reference for LiteRT's."""

    def __init__(self, model: keras.Model, spec: ModelSpec) -> None:
        self._model = model
        self._shapes = [tuple(weight.shape) for weight in model.trainable_variables]
        self._sizes = [math.prod(shape) for shape in self._shapes]
        self._constants = [weight.numpy() for weight in model.non_trainable_variables]
        self.batch_size = spec.batch_size
        self.output_shape = spec.output_shape
        self._refuse_state(spec)
        if spec.runtime == "litert":
            _unroll(model)
            _speed_up_dense_layers(model)

        weights = tf.TensorSpec([sum(self._sizes)], name="weights")
        self._inputs = inputs = tf.TensorSpec([spec.batch_size, *spec.input_shape], name="inputs")
        targets = tf.TensorSpec([spec.batch_size, spec.horizon], name="targets")
        sample_weight = tf.TensorSpec(targets.shape, name="sample_weight")
        error_scale = tf.TensorSpec([spec.batch_size, 1], name="error_scale")
        self.traced_gradient = _trace(self._gradient, weights, inputs, targets, sample_weight, error_scale)
        self.traced_predict = _trace(self._predict, weights, inputs)

    def gradient(self, weights: Tensor, *examples: Tensor) -> tuple[Tensor, float]:
        gradient, loss = self.traced_gradient(weights, *examples)
        return gradient.numpy(), float(loss)

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return np.asarray(self.traced_predict(weights, inputs))

    def predictor(self, weights: Tensor) -> Any:
        """A function of the inputs alone, with these weights inside it."""
        return _trace(lambda inputs: self._predict(tf.constant(weights), inputs), self._inputs)

    def layers(self) -> tuple[Layer, ...]:
        places: dict[str, Layer] = {}
        start = 0
        for weight, size in zip(self._model.trainable_variables, self._sizes, strict=True):
            name = self._owner(weight)
            first = places[name].start if name in places else start
            start += size
            places[name] = Layer(name=name, start=first, size=start - first)
        return tuple(places.values())

    def ignored(self) -> tuple[str, ...]:
        """What Keras's own `fit` would honor, and fedload's training does not."""
        model = self._model
        constrained = [self._owner(weight) for weight in model.trainable_variables if weight.constraint]
        found = [
            f"The constraint of layer {name!r} has no effect: fedload applies no Keras constraints."
            for name in dict.fromkeys(constrained)
        ]
        if model.compiled:
            found.append(
                "The model's compiled loss and optimizer have no effect: fedload trains on the squared "
                "error, with the optimizer of [training]."
            )
        if type(model).train_step is not keras.Model.train_step:
            found.append("The model's train_step has no effect: fedload takes the steps itself.")
        return tuple(found)

    def _gradient(
        self, weights: Any, inputs: Any, targets: Any, sample_weight: Any, error_scale: Any
    ) -> tuple[Any, Any]:
        with tf.compat.v1.get_default_graph().gradient_override_map(OVERRIDES):
            outputs, penalties = self._call(weights, inputs, training=True)
        errors = error_scale[..., None] * (targets[..., None] - outputs)
        is_over = tf.stop_gradient(tf.cast(errors < 0, errors.dtype))
        losses = errors * loss_factors(errors, is_over)
        loss = tf.reduce_sum(sample_weight[..., None] * losses) + sum(penalties)
        return tf.gradients(loss, weights)[0], loss

    def _predict(self, weights: Any, inputs: Any) -> Any:
        return self._call(weights, inputs, training=False)[0]

    def _call(self, weights: Any, inputs: Any, training: bool) -> tuple[Any, list[Any]]:
        pieces = map(tf.reshape, tf.split(weights, self._sizes), self._shapes)
        outputs, _, penalties = self._model.stateless_call(
            list(pieces), self._constants, inputs, training=training, return_losses=True
        )
        return tf.reshape(outputs, [self.batch_size, *self.output_shape]), penalties

    def _refuse_state(self, spec: ModelSpec) -> None:
        """Refuses layers that draw random numbers or keep statistics. Training changes their variables."""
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


def _unroll(model: keras.Model) -> None:
    for layer in _recurrent_layers(model):
        layer.unroll = True
        speed_up(layer)


def _speed_up_dense_layers(model: keras.Model) -> None:
    """Makes each dense layer one batched matrix product.

    Keras's own code converts to a product for each sample, or to a slow FULLY_CONNECTED.
    """

    def call(layer: Any, inputs: Any, training: bool | None = None) -> Any:
        rows = tf.reshape(inputs, (1, -1, inputs.shape[-1]))
        sums = rows @ tf.reshape(keras.ops.convert_to_tensor(layer.kernel), (1, -1, layer.units))
        outputs = sums + keras.ops.convert_to_tensor(layer.bias) if layer.use_bias else sums
        return layer.activation(tf.reshape(outputs, (*inputs.shape[:-1], layer.units)))

    for layer in model.layers:
        if type(layer) is keras.layers.Dense:
            layer.call = partial(call, layer)


def _recurrent_layers(layer: Any) -> Iterator[Any]:
    if isinstance(layer, keras.layers.RNN):
        yield layer
    elif isinstance(layer, keras.layers.Bidirectional):
        yield from (layer.forward_layer, layer.backward_layer)
    for inner in getattr(layer, "layers", ()):
        yield from _recurrent_layers(inner)
