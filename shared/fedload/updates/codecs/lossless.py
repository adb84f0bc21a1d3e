"""Compresses the output of the other codecs with zlib."""

from fedload.basics import Floats, Tensor
from fedload.protocol.deflate import deflate, inflate
from fedload.updates.transform import Codec, most_bytes


class Deflate(Codec):
    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return deflate(self.rest.encode(values, reference))

    def decode(self, body: bytes, reference: Tensor) -> Floats:
        return self.rest.decode(inflate(body, most_bytes(len(reference))), reference)
