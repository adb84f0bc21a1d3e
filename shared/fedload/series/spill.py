"""Encoded inputs on disk, for a process that serves more clients than its memory holds."""

import os
import weakref
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from fedload.series.encoders.base import Encoded

MAX_BYTES = 1 << 30


class SpillFile:
    """The file has no name, so it vanishes with its process, however that ends."""

    def __init__(self) -> None:
        file = TemporaryFile(buffering=0)  # noqa: SIM115, the finalizer closes it
        weakref.finalize(self, file.close)
        self.descriptor, self.size = file.fileno(), 0

    @property
    def is_full(self) -> bool:
        return self.size >= MAX_BYTES

    def add(self, encoded: Encoded) -> "Spilled | None":
        """Returns None if there is no room. The inputs can then be encoded again."""
        parts = [np.ascontiguousarray(part) for part in encoded]
        start, length = self.size, sum(part.nbytes for part in parts)
        try:
            if self.is_full or os.pwritev(self.descriptor, [part.data for part in parts], start) < length:
                return None
        except OSError:
            return None
        self.size += length
        return Spilled(self, start, tuple((part.shape, part.dtype.str) for part in parts))


class Spilled(NamedTuple):
    file: SpillFile
    start: int
    layouts: tuple[tuple[tuple[int, ...], str], ...]  # each part's shape and type

    def read(self) -> Encoded:
        parts = [np.empty(shape, dtype) for shape, dtype in self.layouts]
        os.preadv(self.file.descriptor, [part.data for part in parts], self.start)
        return Encoded._make(parts)
