"""What a model is built from, and what comes of exporting it."""

from typing import Literal, NamedTuple

from fedload.basics import Document


class ModelSpec(Document):
    name: str
    input_shape: tuple[int, ...]  # of one sample
    horizon: int
    hidden: tuple[int, ...]
    l2: float
    batch_size: int
    runtime: Literal["litert", "tensorflow"]


class Layer(Document):
    """A layer's place in the flat weight vector."""

    name: str
    start: int
    size: int


class Graphs(NamedTuple):
    """The two functions as LiteRT flatbuffers, which are empty for the TensorFlow runtime."""

    layers: tuple[Layer, ...]
    gradient: bytes
    predict: bytes
