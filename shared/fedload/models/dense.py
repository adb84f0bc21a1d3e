"""A small network that corrects the usual load, with the same weights for every step ahead."""

import keras

from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    penalty = keras.regularizers.L2(spec.l2) if spec.l2 else None
    inputs = flow = keras.Input(spec.input_shape)
    for number, units in enumerate(spec.hidden, start=1):
        flow = keras.layers.Dense(units, "relu", kernel_regularizer=penalty, name=f"hidden_{number}")(flow)
        flow = keras.layers.Dropout(spec.dropout)(flow) if spec.dropout else flow
    # Both output layers start at zero, so that an untrained model forecasts the usual load.
    output = keras.layers.Dense(spec.outputs, kernel_initializer="zeros", name="output")(flow)
    skip = keras.layers.Dense(spec.outputs, use_bias=False, kernel_initializer="zeros", name="skip")(inputs)
    return keras.Model(inputs, keras.layers.Add()([output, skip]))
