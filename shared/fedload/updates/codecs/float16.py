"""Half precision: two bytes a value, and three significant digits."""

import numpy as np

from fedload.basics import Tensor
from fedload.updates.transform import Codec, require_length

_LARGEST = float(np.finfo(np.float16).max)


class Float16(Codec):
    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        return values.clip(-_LARGEST, _LARGEST).astype("<f2").tobytes()

    def decode(self, body: bytes, reference: Tensor) -> Tensor:
        require_length(body, 2 * len(reference))
        return np.frombuffer(body, "<f2").astype(np.float32)
