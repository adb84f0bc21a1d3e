"""Weights on the wire: little-endian float32, of a length that the receiver already knows."""

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.errors import FedloadError

# Inputs and outputs are scaled to about 1. A weight past this has diverged, and would overflow a forecast.
MAX_WEIGHT = 1e6


def encode_weights(weights: Floats) -> bytes:
    return weights.astype("<f4").tobytes()


def decode_weights(body: bytes, size: int) -> Tensor:
    if len(body) != 4 * size:
        raise FedloadError(f"A model of {size} weights takes {4 * size} bytes, not {len(body)}.")
    weights = np.frombuffer(body, "<f4").astype(np.float32)
    if not np.isfinite(weights).all():
        raise FedloadError("The model has weights that are not finite.")
    return weights


def is_sound(weights: Floats) -> bool:
    return bool((np.abs(weights) <= MAX_WEIGHT).all())
