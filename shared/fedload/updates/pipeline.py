"""An update's way from a client's trainer to the server's sum.

    client:  change -> error feedback -> codecs -> wire
    server:  wire -> codecs -> simulated fault -> change

On the wire, the coded weights are followed by any extra values of the rule, as float32.
"""

from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.experiment.schema import CodecSettings, FaultSettings
from fedload.protocol.buffers import decode_weights, encode_weights
from fedload.updates.codecs import update_chain
from fedload.updates.error_feedback import ErrorFeedback, SavedVector
from fedload.updates.fault import Fault
from fedload.updates.transform import decode_finite, most_bytes


class Change(NamedTuple):
    """What training did to the shared weights."""

    start: Tensor  # the model that the client was sent
    end: Floats
    extra: Floats  # the values that the rule's client half adds


def encode_change(change: Change, codecs: CodecSettings, residual: SavedVector) -> bytes:
    coder = update_chain(codecs).coder()
    if "top_k" in codecs.updates:
        coder = ErrorFeedback(coder, residual)
    return coder.encode(change.end.astype(np.float32), change.start) + encode_weights(change.extra)


def decode_change(
    body: bytes,
    start: Tensor,
    codecs: CodecSettings,
    extra_values: int,
    fault: tuple[FaultSettings, np.random.Generator] | None = None,
) -> Change:
    coder = update_chain(codecs).coder()
    if fault:
        coder = Fault(coder, *fault)
    cut = max(len(body) - 4 * extra_values, 0)
    end, extra = decode_finite(coder, body[:cut], start), decode_weights(body[cut:], extra_values)
    return Change(start, end.astype(np.float64), extra.astype(np.float64))


def most_update_bytes(weights: int, extra_values: int) -> int:
    return most_bytes(weights) + 4 * extra_values
