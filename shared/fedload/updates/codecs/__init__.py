"""Codecs make models and updates smaller on the wire, and they chain."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.updates.codecs.base import Codec, Coder, Float32
from fedload.updates.codecs.difference import Difference
from fedload.updates.codecs.float16 import Float16
from fedload.updates.codecs.lossless import Deflate
from fedload.updates.codecs.quantization import Int4, Int8
from fedload.updates.codecs.top_k import TopK

CODECS: dict[str, type[Codec]] = {
    "difference": Difference,
    "top_k": TopK,
    "float16": Float16,
    "int8": Int8,
    "int4": Int4,
    "deflate": Deflate,
}


class Sent(NamedTuple):
    body: bytes
    values: Tensor  # as the receiver will have them
    left_over: Tensor | None  # what is still owed, to add the next time


@dataclass(frozen=True)
class Chain:
    names: Collection[str]
    keep: float = 1

    def send(self, values: Tensor, reference: Tensor, left_over: Tensor | None = None) -> Sent:
        """With error feedback where values are dropped, so that a small change is only put off."""
        owed = values if left_over is None else values + left_over
        body = self._coder().encode(owed, reference)
        received = self.receive(body, reference)
        return Sent(body, received, owed - received if "top_k" in self.names else None)

    def receive(self, body: bytes, reference: Tensor) -> Tensor:
        with np.errstate(all="ignore"):
            values = self._coder().decode(body, reference)
        if not np.isfinite(values).all():
            raise FedloadError("The weights are not all finite.")
        return values

    def from_nothing(self) -> "Chain":
        """For a receiver that holds no model, and must be given a whole one."""
        return Chain([name for name in self.names if name not in ("difference", "top_k")])

    def _coder(self) -> Coder:
        coder: Coder = Float32()
        for codec in sorted((CODECS[name] for name in self.names), key=lambda codec: codec.depth):
            coder = codec(coder, self.keep)
        return coder


def require_sensible(names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in CODECS]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(CODECS)}")
    if len({CODECS[name].depth for name in names}) < len(names):
        raise ValueError("takes each codec once, and only one of float16, int8 and int4")
    if "top_k" in names and "difference" not in names:
        raise ValueError("top_k needs difference, or it would set most of the model to zero")
