"""Sends the change from the model that the receiver holds. The change is small, so rounding loses little."""

from fedload.basics import Floats, Tensor
from fedload.updates.transform import Codec


class Difference(Codec):
    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return self.rest.encode(values - reference, reference)

    def decode(self, body: bytes, reference: Tensor) -> Floats:
        return reference + self.rest.decode(body, reference)
