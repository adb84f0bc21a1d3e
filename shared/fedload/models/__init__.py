"""Keras models and their export. Importing this package does not import TensorFlow."""

from typing import NamedTuple


class Listing(NamedTuple):
    module: str  # has `build(spec) -> keras.Model`
    encoders: tuple[str, ...]  # those that it takes, the usual one first


MODELS = {
    "dense": Listing("fedload.models.dense", ("profile", "weather")),
    "linear": Listing("fedload.models.linear", ("profile", "weather")),
    "lstm": Listing("fedload.models.lstm", ("window", "change")),
    "perceptron": Listing("fedload.models.perceptron", ("weather", "profile")),
}
