"""Keras models and their export. Importing this package does not import TensorFlow."""

from typing import NamedTuple


class Listing(NamedTuple):
    module: str  # the module that defines `build(spec) -> keras.Model`
    encoders: tuple[str, ...]  # the encoders that the model accepts, the default first


MODELS = {
    "dense": Listing("fedload.models.dense", ("profile", "weather")),
    "gru": Listing("fedload.models.gru", ("window", "change")),
    "linear": Listing("fedload.models.linear", ("profile", "weather")),
    "lstm": Listing("fedload.models.lstm", ("window", "change")),
    "perceptron": Listing("fedload.models.perceptron", ("weather", "profile")),
    "transformer": Listing("fedload.models.transformer", ("window", "change")),
}
