"""A Keras model as pure TensorFlow functions over one flat weight vector."""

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
from fedload.models.conversion import ancestors
from fedload.models.fast_lstm import speed_up
from fedload.models.gradients import convertible_gradients
from fedload.models.loss import LOSSES, band_slopes, loss_factors, robust_loss
from fedload.models.randomness import Draws
from fedload.models.spec import Layer, ModelSpec, count_statistics, require_unrollable
from fedload.models.variables import Variables
from fedload.user_code import UserCodeError, UserFiles, load_object, user_code_errors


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
        with user_code_errors(spec.name):
            outputs = model(np.ones((2, *spec.input_shape), np.float32))
    except UserCodeError as error:
        summary = f"{spec.name} does not take inputs of shape {spec.input_shape}. {error.summary}"
        raise UserCodeError(summary, error.text, error.traceback) from error.__cause__
    if not tf.is_tensor(outputs) or math.prod(outputs.shape[1:]) != math.prod(spec.output_shape):
        raise FedloadError(
            f"{spec.name} must give {spec.horizon} x {spec.outputs} values for a sample: for each step of "
            "model.horizon a forecast and, with model.band, its 10th and 90th percentiles."
        )
    if not model.trainable_variables:
        raise FedloadError(f"{spec.name} has no weights to train.")
    return model


class TracedModel:
    """A model's traced functions. They also serve as the `tensorflow` runtime, the reference for LiteRT's."""

    def __init__(self, model: keras.Model, spec: ModelSpec, user_files: UserFiles = ()) -> None:
        self._model, self._spec, self._variables = model, spec, Variables(model, spec)
        self._own_loss = None if spec.loss in LOSSES else load_object(spec.loss, user_files)
        self.batch_size, self.output_shape = spec.batch_size, spec.output_shape
        self.statistics = count_statistics(self.layers())
        self.layer_names = [layer.name for layer in model.layers]
        if spec.runtime == "litert":
            _unroll(model)
            _speed_up_dense_layers(model)

        weights = tf.TensorSpec([sum(self._variables.sizes)], name="weights")
        self._inputs = inputs = tf.TensorSpec([spec.batch_size, *spec.input_shape], name="inputs")
        targets = tf.TensorSpec([spec.batch_size, spec.horizon], name="targets")
        sample_weight = tf.TensorSpec(targets.shape, name="sample_weight")
        arguments = (
            weights,
            inputs,
            targets,
            sample_weight,
            tf.TensorSpec([spec.batch_size, 1], name="error_scale"),
        )
        # The first trace counts the random numbers that a step needs. If there are any, they become an input.
        self.draws = 0
        self.traced_gradient = _trace(self._gradient, *arguments)
        if self.draws:
            self.traced_gradient = _trace(
                self._gradient, *arguments, tf.TensorSpec([self.draws], name="uniforms")
            )
        self.traced_predict = _trace(self._predict, weights, inputs)
        has_constraints = self._variables.has_constraints
        self.traced_constrain = _trace(self._variables.constrained, weights) if has_constraints else None

    def gradient(self, weights: Tensor, *examples: Tensor) -> tuple[Tensor, float]:
        gradient, loss = self.traced_gradient(weights, *examples)
        return gradient.numpy(), float(loss)

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return np.asarray(self.traced_predict(weights, inputs))

    def constrain(self, weights: Tensor) -> Tensor:
        return weights if self.traced_constrain is None else self.traced_constrain(weights).numpy()

    def predictor(self, weights: Tensor) -> Any:
        """A function of the inputs alone, with these weights inside it."""
        return _trace(lambda inputs: self._predict(tf.constant(weights), inputs), self._inputs)

    def layers(self) -> tuple[Layer, ...]:
        return self._variables.layers()

    def ignored(self) -> tuple[str, ...]:
        """What Keras's own `fit` would honor, and fedload's training does not."""
        found = []
        if self._model.compiled:
            found.append(
                "The model's compiled loss and optimizer have no effect: those of [training] are used."
            )
        if type(self._model).train_step is not keras.Model.train_step:
            found.append("The model's train_step has no effect. For your own steps, set training.trainer.")
        return tuple(found)

    def _gradient(
        self,
        weights: Any,
        inputs: Any,
        targets: Any,
        sample_weight: Any,
        error_scale: Any,
        *uniforms: Any,
    ) -> tuple[Any, Any]:
        """In the place of each statistic, the gradient holds its old value less its new one."""
        draws = Draws(*uniforms)
        with convertible_gradients(), draws.replacing_tensorflows():
            outputs, statistics, penalties = self._call(weights, inputs, training=True)
            losses = self._losses(targets[..., None], outputs, error_scale[..., None])
        self.draws = draws.count
        loss = tf.reduce_sum(sample_weight[..., None] * losses) + sum(penalties)
        if (gradient := tf.gradients(loss, weights)[0]) is None:
            raise FedloadError("The loss does not depend on the model's weights.")
        if statistics:
            trained, old = (
                tf.split(gradient, [-1, self.statistics])[0],
                tf.split(weights, [-1, self.statistics])[1],
            )
            gradient = tf.concat(
                [trained, old - tf.concat([tf.reshape(each, [-1]) for each in statistics], 0)], 0
            )
        return gradient, loss

    def _losses(self, targets: Any, outputs: Any, scale: Any) -> Any:
        errors, name = scale * (targets - outputs), self._spec.loss
        is_over = tf.stop_gradient(tf.cast(errors < 0, errors.dtype))
        if name == "mse":
            return errors * loss_factors(errors, is_over)
        point, delta = errors[..., :1], self._spec.huber_delta
        if self._own_loss:
            with user_code_errors(name):
                losses = self._own_loss(scale * targets, scale * outputs[..., :1])
            if (
                not tf.is_tensor(losses)
                or losses.shape[:2] != point.shape[:2]
                or losses.shape[2:] not in ([], [1])
            ):
                raise FedloadError(f"{name} must give a loss for each of its targets, and not their mean.")
            losses = tf.reshape(losses, point.shape)
        else:
            slopes = tf.clip_by_value(point, -delta, delta) if name == "huber" else 1 - 2 * is_over[..., :1]
            losses = robust_loss(point, tf.stop_gradient(slopes), name)
        if self.output_shape[1] == 1:
            return losses
        return losses + tf.reduce_sum(errors * band_slopes(is_over), axis=-1, keepdims=True)

    def _predict(self, weights: Any, inputs: Any) -> Any:
        with convertible_gradients(), (draws := Draws()).replacing_tensorflows():
            outputs = self._call(weights, inputs, training=False)[0]
        if draws.placeholders & ancestors([outputs]):  # A recurrent layer makes masks that it does not use.
            raise FedloadError(
                "The model draws random numbers when it forecasts. It may only do so in training."
            )
        return outputs

    def _call(self, weights: Any, inputs: Any, training: bool) -> tuple[Any, list[Any], list[Any]]:
        outputs, others, penalties = self._model.stateless_call(
            *self._variables.split(weights), inputs, training=training, return_losses=True
        )
        statistics = [others[place] for place in self._variables.statistics]
        return tf.reshape(outputs, [self.batch_size, *self.output_shape]), statistics, penalties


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
