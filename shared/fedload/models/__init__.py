"""Keras models and their export. Importing this package does not import TensorFlow."""

from typing import NamedTuple


class Listing(NamedTuple):
    module: str  # has `build(spec) -> keras.Model`
    encoder: str


MODELS = {
    "dense": Listing("fedload.models.dense", encoder="profile"),
    "lstm": Listing("fedload.models.lstm", encoder="window"),
}
