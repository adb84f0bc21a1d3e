"""A small Transformer encoder (Vaswani et al., 2017), whose last step gives the forecast.

Each size in `model.hidden` is one block's feed-forward width. The first is also the width of the embedding.
"""

import math

import keras
import numpy as np

from fedload.errors import FedloadError
from fedload.models.spec import ModelSpec

MAX_HEADS = 4


def build(spec: ModelSpec) -> keras.Model:
    if not spec.hidden:
        raise FedloadError("model.hidden needs at least one size for the Transformer.")
    layers, width = keras.layers, spec.hidden[0]
    penalty, heads = keras.regularizers.L2(spec.l2) if spec.l2 else None, math.gcd(width, MAX_HEADS)
    inputs = keras.Input(spec.input_shape)
    flow = layers.Dense(width, name="embedding")(inputs) + _positions(spec.input_shape[0], width)
    for number, units in enumerate(spec.hidden, start=1):
        normal = layers.LayerNormalization(name=f"attention_norm_{number}")(flow)
        # Only the last step is read from the last block, so only that step asks there.
        asking, flow = (normal[:, -1:], flow[:, -1:]) if number == len(spec.hidden) else (normal, flow)
        attention = layers.MultiHeadAttention(heads, width // heads, name=f"attention_{number}")
        flow = flow + layers.Dropout(spec.dropout)(attention(asking, normal))
        normal = layers.LayerNormalization(name=f"dense_norm_{number}")(flow)
        wide = layers.Dense(units, "gelu", kernel_regularizer=penalty, name=f"expand_{number}")(normal)
        flow = flow + layers.Dropout(spec.dropout)(layers.Dense(width, name=f"project_{number}")(wide))
    return keras.Model(
        inputs, layers.Dense(spec.horizon * spec.outputs, name="output")(layers.Flatten()(flow))
    )


def _positions(steps: int, width: int) -> np.ndarray[tuple[int, ...], np.dtype[np.float32]]:
    """Sines and cosines of each step's place, at wavelengths that rise geometrically."""
    angles = np.arange(steps)[:, None] / 10_000 ** (np.arange(width) // 2 * 2 / width)
    return np.where(np.arange(width) % 2, np.cos(angles), np.sin(angles)).astype(np.float32)[None]
