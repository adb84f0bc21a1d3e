"""The first paper's model, as its figure shows it: each LSTM feeds a small dense layer."""

import keras

from fedload.errors import FedloadError
from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    if not spec.hidden:
        raise FedloadError("model.hidden needs at least one size for the LSTM.")
    penalty = keras.regularizers.L2(spec.l2) if spec.l2 else None
    inputs = flow = keras.Input(spec.input_shape)
    for number, units in enumerate(spec.hidden, start=1):
        is_last = number == len(spec.hidden)
        flow = keras.layers.LSTM(units, return_sequences=not is_last, name=f"lstm_{number}")(flow)
        flow = keras.layers.Dropout(spec.dropout)(flow) if spec.dropout else flow
        flow = keras.layers.Dense(
            10,
            activation="relu",
            kernel_regularizer=penalty,
            bias_regularizer=penalty if is_last else None,
            name=f"dense_{number}",
        )(flow)
    return keras.Model(inputs, keras.layers.Dense(spec.horizon * spec.outputs, name="output")(flow))
