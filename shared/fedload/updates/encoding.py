"""An update on the wire: the shared weights under the run's codecs, then a rule's extra values as float32."""

from fedload.basics import Floats, Tensor
from fedload.protocol.buffers import decode_weights, encode_weights
from fedload.updates.codecs import Chain
from fedload.updates.codecs.base import most_bytes


def join_update(coded: bytes, extra: Floats) -> bytes:
    return coded + encode_weights(extra)


def read_update(body: bytes, chain: Chain, start: Tensor, extra_values: int) -> tuple[Tensor, Tensor]:
    """`start` is the shared part of the model that the client was sent."""
    cut = max(len(body) - 4 * extra_values, 0)
    return chain.receive(body[:cut], start), decode_weights(body[cut:], extra_values)


def most_update_bytes(weights: int, extra_values: int) -> int:
    return most_bytes(weights) + 4 * extra_values
