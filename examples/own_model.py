"""A model of your own: a small convolution over the last day. Run it with own_model.toml."""

import keras

from fedload.models.spec import ModelSpec


def build(spec: ModelSpec) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(spec.input_shape),  # steps of history by columns, with the load first
            keras.layers.Conv1D(8, kernel_size=3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(spec.horizon * spec.outputs),
        ]
    )
