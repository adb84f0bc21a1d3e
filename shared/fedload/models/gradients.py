"""Gradients that LiteRT has no operation for, written with operations that it has."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
import tensorflow as tf


def _relu(operation: Any, upstream: Any) -> Any:
    return upstream * _is_positive(operation.inputs[0])


def _leaky_relu(operation: Any, upstream: Any) -> Any:
    slope = operation.get_attr("alpha")
    return upstream * (slope + (1 - slope) * _is_positive(operation.inputs[0]))


def _elu(operation: Any, upstream: Any) -> Any:
    return upstream * (tf.minimum(operation.outputs[0], 0.0) + 1)


def _selu(operation: Any, upstream: Any) -> Any:
    scale, alpha, outputs = 1.0507009873554805, 1.6732632423543772, operation.outputs[0]
    return upstream * (scale + (1 - _is_positive(outputs)) * (outputs + scale * alpha - scale))


def _relu6(operation: Any, upstream: Any) -> Any:
    return upstream * _is_positive(operation.inputs[0]) * _is_positive(6 - operation.inputs[0])


def _softsign(operation: Any, upstream: Any) -> Any:
    return upstream / tf.square(1 + tf.abs(operation.inputs[0]))


def _max_pool(operation: Any, upstream: Any) -> Any:
    """Of equal values in a window, the first gets the gradient, as in TensorFlow."""
    rows, taps = _by_channel(operation.inputs[0]), _taps(operation, operation.get_attr("ksize"))
    peaks, left, total = _by_channel(operation.outputs[0]), _by_channel(upstream), 0
    for tap in taps:
        is_peak = tf.cast(tf.gather(rows, tap.argmax(axis=1), axis=1) == peaks, peaks.dtype) * tap.any(axis=1)
        total, left = total + (left * is_peak) @ tap, left * (1 - is_peak)
    return _by_position(total, operation.inputs[0].shape)


def _average_pool(operation: Any, upstream: Any) -> Any:
    windows = _taps(operation, operation.get_attr("ksize")).sum(axis=0)
    shares = windows / windows.sum(axis=1, keepdims=True)
    return _by_position(_by_channel(upstream) @ shares, operation.inputs[0].shape)


def _depthwise_convolution(operation: Any, upstream: Any) -> tuple[Any, Any]:
    inputs, kernel = operation.inputs
    batch, (channels, copies) = inputs.shape[0], kernel.shape[2:]
    taps = _taps(operation, [1, *kernel.shape[:2]], operation.get_attr("dilations"))
    above = tf.reshape(_by_channel(upstream), (batch, channels, copies, -1))
    rows, to_inputs, to_kernel = _by_channel(inputs), 0, []
    for tap, factors in zip(taps, tf.unstack(tf.reshape(kernel, (-1, 1, channels, copies, 1))), strict=True):
        to_inputs += tf.reshape(tf.reduce_sum(above * factors, 2), (batch * channels, -1)) @ tap
        to_kernel.append(tf.reduce_sum(above * tf.reshape(rows @ tap.T, (batch, channels, 1, -1)), (0, 3)))
    return _by_position(to_inputs, inputs.shape), tf.reshape(tf.stack(to_kernel), kernel.shape)


def _taps(operation: Any, window: Any, dilations: Any = (1, 1, 1)) -> Any:
    """For each place in a sliding window, a matrix with a 1 at the input position that each output reads."""
    sizes, ends, axes = operation.inputs[0].shape, operation.outputs[0].shape, []
    for axis in 1, 2:
        starts, reach = np.arange(ends[axis]) * operation.get_attr("strides")[axis], np.arange(window[axis])
        reach *= dilations[axis]
        padding = max(starts[-1] + reach[-1] + 1 - sizes[axis], 0) // 2
        axes.append((reach[:, None] + starts - padding)[..., None] == np.arange(sizes[axis]))
    return np.array([np.kron(rows, columns) for rows, columns in product(*axes)], np.float32)


def _by_channel(images: Any) -> Any:
    """A row of all positions for each sample and channel."""
    return tf.reshape(tf.transpose(images, [0, 3, 1, 2]), (images.shape[0] * images.shape[3], -1))


def _by_position(rows: Any, shape: Any) -> Any:
    return tf.transpose(tf.reshape(rows, (shape[0], shape[3], shape[1], shape[2])), [0, 2, 3, 1])


def _convolution(operation: Any, upstream: Any) -> tuple[Any, Any]:
    """The gradients of Conv2D. The kernel's is one matrix product per position, with shifted inputs."""
    inputs, kernel = operation.inputs
    settings = {name: operation.get_attr(name) for name in ("strides", "padding", "dilations")}
    to_inputs = tf.raw_ops.Conv2DBackpropInput(
        input_sizes=inputs.shape, filter=kernel, out_backprop=upstream, **settings
    )
    padding, views = [], []
    for axis in 1, 2:
        stride, dilation = settings["strides"][axis], settings["dilations"][axis]
        reach, taps = (upstream.shape[axis] - 1) * stride + 1, kernel.shape[axis - 1]
        lacking = max(reach + (taps - 1) * dilation - inputs.shape[axis], 0)
        padding.append([lacking // 2, lacking - lacking // 2])
        views.append([slice(tap * dilation, tap * dilation + reach, stride) for tap in range(taps)])
    padded, flat = tf.pad(inputs, [[0, 0], *padding, [0, 0]]), tf.reshape(upstream, [-1, kernel.shape[3]])
    products = [
        tf.matmul(tf.reshape(padded[:, rows, columns], [-1, kernel.shape[2]]), flat, transpose_a=True)
        for rows, columns in product(*views)
    ]
    return to_inputs, tf.reshape(tf.stack(products), kernel.shape)


def _slice(operation: Any, upstream: Any) -> list[Any]:
    """The gradient of a slice, padded with zeros. Slicing an array of positions shows where the zeros go."""
    source, *bounds = operation.inputs
    names = "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"
    masks = {name: operation.get_attr(name) for name in names}
    begin, end, strides = map(tf.get_static_value, bounds)
    if begin is not None and end is not None and (strides == 1).all():
        with tf.init_scope():
            positions = np.arange(source.shape.num_elements()).reshape(source.shape)
            taken = tf.strided_slice(positions, begin, end, strides, **masks).numpy().ravel()
        first, last = np.array(np.unravel_index(taken[[0, -1]], source.shape)).T
        padding = np.column_stack([first, np.array(source.shape) - last - 1])
        return [tf.pad(tf.reshape(upstream, last - first + 1), padding.tolist()), None, None, None]
    return [
        tf.raw_ops.StridedSliceGrad(
            shape=source.shape, begin=bounds[0], end=bounds[1], strides=bounds[2], dy=upstream, **masks
        ),
        None,
        None,
        None,
    ]


def _softplus(operation: Any, upstream: Any) -> Any:
    return upstream * tf.sigmoid(operation.inputs[0])


def _is_positive(values: Any) -> Any:
    return tf.cast(values > 0, values.dtype)


_GRADIENTS = {
    "Relu": _relu,
    "LeakyRelu": _leaky_relu,
    "Elu": _elu,
    "Selu": _selu,
    "Relu6": _relu6,
    "Softplus": _softplus,
    "Softsign": _softsign,
    "MaxPool": _max_pool,
    "AvgPool": _average_pool,
    "DepthwiseConv2dNative": _depthwise_convolution,
    "Conv2D": _convolution,
    "StridedSlice": _slice,
}
OVERRIDES = {operation: f"Plain{operation}" for operation in _GRADIENTS}
for _operation, _gradient in _GRADIENTS.items():
    tf.RegisterGradient(OVERRIDES[_operation])(_gradient)


@contextmanager
def convertible_gradients() -> Iterator[None]:
    """Use this while a function is traced."""
    with (
        tf.compat.v1.get_default_graph().gradient_override_map(OVERRIDES),
        patch.object(tf.math, "erf", _erf),
        patch.object(tf.nn, "gelu", _gelu),
    ):
        yield


def _gelu(values: Any, approximate: bool = False) -> Any:
    if approximate:
        return values * (1 + tf.tanh(math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values))) / 2
    return values * (1 + _erf(values / math.sqrt(2))) / 2


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _erf(values: Any) -> Any:
    """LiteRT has no error function. Abramowitz and Stegun's formula 7.1.26 is exact to 1.5e-7."""
    bell, reach, series = tf.exp(-values * values), 1 / (1 + 0.3275911 * tf.abs(values)), 0.0
    for coefficient in 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592:
        series = (series + coefficient) * reach
    return (2 * _is_positive(values) - 1) * (
        1 - series * bell
    ), lambda upstream: upstream * bell * (2 / math.sqrt(math.pi))
