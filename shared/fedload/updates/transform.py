"""A transform is one stage on the way to the wire. `encode` is the sender's half, `decode` the receiver's.

Transforms chain: each does its own part, and hands the values to the rest of the chain.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.errors import FedloadError
from fedload.protocol.buffers import encode_weights


class Coder(ABC):
    """`reference` is the model that both sides hold, so `values - reference` is the change.

    Both are passed along the chain, since adding a change back would not restore the last bit of each value.
    """

    @abstractmethod
    def encode(self, values: Tensor, reference: Tensor) -> bytes: ...

    @abstractmethod
    def decode(self, body: bytes, reference: Tensor) -> Floats: ...


@dataclass(frozen=True)
class Transform(Coder):
    """One stage of a chain. By default, `encode` and `decode` pass the values on unchanged."""

    rest: Coder

    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return self.rest.encode(values, reference)

    def decode(self, body: bytes, reference: Tensor) -> Floats:
        return self.rest.decode(body, reference)


@dataclass(frozen=True)
class Codec(Transform):
    """A transform that makes the values smaller on the wire."""

    keep: float  # the share of the values that a codec which drops some must keep


class Float32(Coder):
    """The end of every chain."""

    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return encode_weights(values)

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        require_length(body, 4 * len(reference))
        return np.frombuffer(body, "<f4").astype(np.float32)


def decode_finite(coder: Coder, body: bytes, reference: Tensor) -> Floats:
    with np.errstate(all="ignore"):
        values = coder.decode(body, reference)
    if not np.isfinite(values).all():
        raise FedloadError("The weights are not all finite.")
    return values


def require_length(body: bytes, length: int) -> None:
    if len(body) != length:
        raise FedloadError(f"The weights must take {length:,} bytes, not {len(body):,}.")


def most_bytes(length: int) -> int:
    """No chain of codecs makes more bytes than this from `length` values."""
    return 5 * length + 100
