"""One linear layer, with the same weights for every step ahead. Clients run it by `linear_runtime`."""

import keras

from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    penalty = keras.regularizers.L2(spec.l2) if spec.l2 else None
    inputs = keras.Input(spec.input_shape)
    layer = keras.layers.Dense(
        spec.outputs, kernel_initializer="zeros", kernel_regularizer=penalty, name="output"
    )
    return keras.Model(inputs, layer(inputs))
