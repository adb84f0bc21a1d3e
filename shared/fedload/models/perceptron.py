"""The FedFZY paper's network: sigmoid hidden layers and a linear output."""

import keras

from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    penalty = keras.regularizers.L2(spec.l2) if spec.l2 else None
    inputs = flow = keras.Input(spec.input_shape)
    for number, units in enumerate(spec.hidden, start=1):
        flow = keras.layers.Dense(units, "sigmoid", kernel_regularizer=penalty, name=f"hidden_{number}")(flow)
        flow = keras.layers.Dropout(spec.dropout)(flow) if spec.dropout else flow
    return keras.Model(inputs, keras.layers.Dense(spec.outputs, name="output")(flow))
