"""Codecs make models and updates smaller on the wire, and they chain."""

from collections.abc import Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.experiment.choices import CODECS
from fedload.experiment.schema import CodecSettings
from fedload.updates.codecs.base import Coder, Float32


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
            coder = resolve_name(f"{__name__}.{codec.source}")(coder, self.keep)
        return coder


def update_chain(settings: CodecSettings) -> Chain:
    return Chain(settings.updates, settings.keep)


def model_chain(settings: CodecSettings) -> Chain:
    return Chain(settings.models, settings.keep)
