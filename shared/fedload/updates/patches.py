"""An encoded model on the wire: patches that rebuild it from the model that a client holds, or from nothing.

The run's model is what the patches decode to, so all clients have the same bits, whichever patches they got.
"""

import struct
from collections.abc import Sequence

import numpy as np

from fedload.protocol.buffers import decode_weights, encode_weights
from fedload.updates.codecs import Chain

_LENGTH = struct.Struct("<I")
_WHOLE, _FROM_NOTHING, _FROM_HELD = b"W", b"N", b"H"
NOTHING = "none"  # A client that has no model to patch sends this in place of a hash.
FRAME_BYTES = _LENGTH.size


def pack_whole(model: bytes) -> bytes:
    return _WHOLE + model


def pack_patches(patches: Sequence[bytes], from_nothing: bool) -> bytes:
    framed = (_LENGTH.pack(len(patch)) + patch for patch in patches)
    return (_FROM_NOTHING if from_nothing else _FROM_HELD) + b"".join(framed)


def unpack(body: bytes, held: bytes, chain: Chain, size: int) -> bytes:
    """Decodes a download, and returns the model as plain float32 bytes."""
    start, rest = body[:1], body[1:]
    if start == _WHOLE:
        return rest
    model = decode_weights(held, size) if start == _FROM_HELD else np.zeros(size, np.float32)
    coded_by = chain if start == _FROM_HELD else chain.from_nothing()
    while len(rest) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(rest)[0]
        model, rest, coded_by = coded_by.receive(rest[_LENGTH.size : end], model), rest[end:], chain
    return encode_weights(model)
