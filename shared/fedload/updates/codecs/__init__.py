"""Codecs make models and updates smaller on the wire, and can be chained."""

from collections.abc import Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from fedload.basics import Tensor
from fedload.experiment.choices import CODECS
from fedload.experiment.schema import CodecSettings
from fedload.updates.transform import Coder, Float32, decode_finite


class Sent(NamedTuple):
    body: bytes
    values: Tensor  # the values that the receiver will decode


@dataclass(frozen=True)
class Chain:
    names: Collection[str]
    keep: float = 1

    def send(self, values: Tensor, reference: Tensor) -> Sent:
        body = self.coder().encode(values, reference)
        return Sent(body, self.receive(body, reference))

    def receive(self, body: bytes, reference: Tensor) -> Tensor:
        return decode_finite(self.coder(), body, reference).astype(np.float32, copy=False)

    def from_nothing(self) -> "Chain":
        """The chain for a receiver that holds no model, and must be given a whole one."""
        return Chain([name for name in self.names if name not in ("difference", "top_k")])

    def coder(self) -> Coder:
        coder: Coder = Float32()
        for codec in sorted((CODECS[name] for name in self.names), key=lambda codec: codec.depth):
            coder = resolve_name(f"{__name__}.{codec.source}")(coder, self.keep)
        return coder


def update_chain(settings: CodecSettings) -> Chain:
    return Chain(settings.updates, settings.keep)


def model_chain(settings: CodecSettings) -> Chain:
    return Chain(settings.models, settings.keep)
