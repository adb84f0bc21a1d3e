"""zlib over all that the other codecs have made."""

from fedload.basics import Tensor
from fedload.protocol.deflate import deflate, inflate
from fedload.updates.codecs.base import Codec, most_bytes


class Deflate(Codec):
    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return deflate(self.rest.encode(values, reference))

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        return self.rest.decode(inflate(body, most_bytes(len(reference))), reference)
