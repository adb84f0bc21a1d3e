"""Gradients that LiteRT has no operation for, written with operations that it has."""

from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf


def _relu(operation: Any, upstream: Any) -> Any:
    return upstream * _is_positive(operation.inputs[0])


def _leaky_relu(operation: Any, upstream: Any) -> Any:
    slope = operation.get_attr("alpha")
    return upstream * (slope + (1 - slope) * _is_positive(operation.inputs[0]))


def _elu(operation: Any, upstream: Any) -> Any:
    return upstream * (tf.minimum(operation.outputs[0], 0.0) + 1)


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
    "Softplus": _softplus,
    "Conv2D": _convolution,
    "StridedSlice": _slice,
}
OVERRIDES = {operation: f"Plain{operation}" for operation in _GRADIENTS}
for _operation, _gradient in _GRADIENTS.items():
    tf.RegisterGradient(OVERRIDES[_operation])(_gradient)
