"""Stacked gated recurrent units (Cho et al., 2014), with one linear layer after the last."""

import keras

from fedload.errors import FedloadError
from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    if not spec.hidden:
        raise FedloadError("model.hidden needs at least one size for the GRU.")
    penalty = keras.regularizers.L2(spec.l2) if spec.l2 else None
    inputs = flow = keras.Input(spec.input_shape)
    for number, units in enumerate(spec.hidden, start=1):
        flow = keras.layers.GRU(
            units,
            return_sequences=number < len(spec.hidden),
            kernel_regularizer=penalty,
            name=f"gru_{number}",
        )(flow)
        flow = keras.layers.Dropout(spec.dropout)(flow) if spec.dropout else flow
    return keras.Model(inputs, keras.layers.Dense(spec.horizon * spec.outputs, name="output")(flow))
