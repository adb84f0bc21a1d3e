"""What a codec is. Both of its halves are here: `encode` for the sender, and `decode` for the receiver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.protocol.buffers import encode_weights


class Coder(ABC):
    """`reference` is what the receiver holds already, which also gives the length."""

    @abstractmethod
    def encode(self, values: Tensor, reference: Tensor) -> bytes: ...

    @abstractmethod
    def decode(self, body: bytes, reference: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Codec(Coder):
    """A link of a chain, which hands its work on to the rest."""

    rest: Coder
    keep: float  # the share of the values that a codec which drops some must keep


class Float32(Coder):
    """The end of every chain."""

    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return encode_weights(values)

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        require_length(body, 4 * len(reference))
        return np.frombuffer(body, "<f4").astype(np.float32)


def require_length(body: bytes, length: int) -> None:
    if len(body) != length:
        raise FedloadError(f"The weights must take {length:,} bytes, not {len(body):,}.")


def most_bytes(length: int) -> int:
    """No chain makes more of so many values."""
    return 5 * length + 100
