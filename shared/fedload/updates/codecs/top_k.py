"""Sends only the largest values, and a bit mask of their positions (Aji and Heafield, 2017)."""

import math

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.updates.transform import Codec, require_length


class TopK(Codec):
    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        is_kept = np.zeros(len(values), bool)
        is_kept[np.argsort(-np.abs(values), kind="stable")[: self._count(reference)]] = True
        return np.packbits(is_kept).tobytes() + self.rest.encode(values[is_kept], reference[is_kept])

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        length = math.ceil(len(reference) / 8)
        require_length(body[:length], length)
        is_kept = np.unpackbits(np.frombuffer(body, np.uint8, length), count=len(reference)).astype(bool)
        if is_kept.sum() != self._count(reference):
            raise FedloadError(f"The weights must mark {self._count(reference):,} places.")
        values = np.zeros(len(reference), np.float32)
        values[is_kept] = self.rest.decode(body[length:], reference[is_kept])
        return values

    def _count(self, reference: Tensor) -> int:
        return max(round(self.keep * len(reference)), 1)
