"""Keras's LSTM with its gradient written out, in the shapes that LiteRT multiplies fastest.

Every tensor is (units, batch), so a gate is a block of whole rows, and the operand that LiteRT must repack at
each step is the small one. The weights' gradient is one product over all steps.
"""

from typing import Any, NamedTuple

import keras
import tensorflow as tf


class _Step(NamedTuple):
    inputs: Any  # the previous output, the step's input, and a one for the bias
    gates: Any  # the input, forget and output gates
    candidate: Any
    cell_before: Any
    cell_tanh: Any


def speed_up(layer: Any) -> None:
    """Gives a plain LSTM layer the faster loop. Any other recurrent layer is left to Keras."""
    if type(layer) is not keras.layers.LSTM or layer.go_backwards or layer.return_state or not layer.use_bias:
        return
    if (layer.activation, layer.recurrent_activation) != (keras.activations.tanh, keras.activations.sigmoid):
        return
    general = layer.inner_loop

    def inner_loop(sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
        if mask is not None or layer.stateful or (training and (layer.dropout or layer.recurrent_dropout)):
            return general(sequences, initial_state, mask, training)
        cell = layer.cell
        recurrent, kernel, bias = map(
            keras.ops.convert_to_tensor, (cell.recurrent_kernel, cell.kernel, cell.bias)
        )
        enter, forget, candidate, leave = tf.split(
            tf.transpose(tf.concat([recurrent, kernel, bias[None]], 0)), 4
        )
        weights = tf.concat([enter, forget, leave, candidate], 0)
        output, state = (tf.transpose(part) for part in initial_state)
        outputs = _run(weights, tf.transpose(sequences, [1, 2, 0]), output, state, layer.return_sequences)
        outputs = tf.transpose(outputs, [2, 0, 1])
        return outputs[:, -1] if layer.return_sequences else outputs[:, 0], outputs, initial_state

    layer.inner_loop = inner_loop


def _run(weights: Any, sequence: Any, output: Any, cell: Any, gives_all: bool) -> Any:
    length, features, batch = sequence.shape
    units = output.shape[0]

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def forward(weights: Any, sequence: Any, output: Any, cell: Any) -> Any:
        steps, outputs, ones = [], [], tf.ones((1, batch))
        for values in _rows(tf.reshape(sequence, (-1, batch)), [features] * length):
            inputs = tf.concat([output, values, ones], 0)
            gates, candidate = _rows(weights @ inputs, [3 * units, units])
            gates, candidate = tf.sigmoid(gates), tf.tanh(candidate)
            enter, forget, leave = _rows(gates, [units] * 3)
            cell_before, cell = cell, forget * cell + enter * candidate
            cell_tanh = tf.tanh(cell)
            outputs.append(output := leave * cell_tanh)
            steps.append(_Step(inputs, (enter, forget, leave), candidate, cell_before, cell_tanh))

        def backward(upstream: Any) -> Any:
            from_above = _rows(tf.reshape(upstream, (-1, batch)), [units] * (length if gives_all else 1))
            to_inputs = tf.transpose(weights)[: units + features]
            to_output, to_cell, sums, to_values = from_above.pop(), None, [], []
            for _, (enter, forget, leave), candidate, cell_before, cell_tanh in reversed(steps):
                through_leave = to_output * leave
                at_leave = through_leave * cell_tanh
                fresh = through_leave - at_leave * cell_tanh
                to_cell = fresh if to_cell is None else to_cell + fresh
                through_enter, to_cell = to_cell * enter, to_cell * forget
                at_enter, at_forget = through_enter * candidate, to_cell * cell_before
                sums.append(
                    tf.concat(
                        [
                            at_enter - at_enter * enter,
                            at_forget - at_forget * forget,
                            at_leave - at_leave * leave,
                            through_enter - at_enter * candidate,
                        ],
                        0,
                    )
                )
                to_output, to_value = _rows(to_inputs @ sums[-1], [units, features])
                to_values.append(to_value)
                to_output = to_output + from_above.pop() if from_above else to_output
            inputs = tf.reshape(tf.concat([step.inputs for step in reversed(steps)], 0), (length, -1, batch))
            # A transposed operand would become a FULLY_CONNECTED, which LiteRT runs at a third of the speed.
            by_sample = tf.reshape(tf.transpose(inputs, [0, 2, 1]), (length * batch, -1))
            to_weights = tf.concat(sums, 1) @ by_sample
            return to_weights, tf.reshape(tf.concat(to_values[::-1], 0), sequence.shape), to_output, to_cell

        return tf.reshape(tf.concat(outputs if gives_all else outputs[-1:], 0), (-1, units, batch)), backward

    return forward(weights, sequence, output, cell)


def _rows(matrix: Any, sizes: list[int]) -> list[Any]:
    starts = [sum(sizes[:place]) for place in range(len(sizes))]
    return [
        tf.slice(matrix, [start, 0], [size, matrix.shape[1]])
        for start, size in zip(starts, sizes, strict=True)
    ]
