"""Quantizes to integers of 8 or 4 bits. Each block of values is scaled by its largest magnitude."""

import math
from typing import ClassVar

import numpy as np

from fedload.basics import Tensor
from fedload.updates.transform import Codec, require_length

BLOCK = 256


class Int8(Codec):
    bits: ClassVar[int] = 8

    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        largest = np.maximum.reduceat(np.abs(values), np.arange(0, len(values), BLOCK))
        steps = largest / np.float32(self._top)
        levels = np.rint(values / np.where(steps > 0, steps, 1).repeat(BLOCK)[: len(values)])
        codes = (levels.clip(-self._top, self._top) + self._top).astype(np.uint8)
        if self.bits == 4:
            codes = codes[::2] << 4 | np.append(codes, np.uint8(0))[1::2]
        return steps.astype("<f4").tobytes() + bytes(codes)

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        count, blocks = len(reference), math.ceil(len(reference) / BLOCK)
        require_length(body, 4 * blocks + math.ceil(count * self.bits / 8))
        codes = np.frombuffer(body, np.uint8, offset=4 * blocks)
        if self.bits == 4:
            codes = np.column_stack([codes >> 4, codes & 15]).ravel()[:count]
        steps = np.frombuffer(body, "<f4", blocks).repeat(BLOCK)[:count]
        values: Tensor = (codes.astype(np.float32) - self._top) * steps
        return values

    @property
    def _top(self) -> int:
        return (1 << self.bits - 1) - 1


class Int4(Int8):
    bits = 4
