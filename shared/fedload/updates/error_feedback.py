"""Error feedback: what the codecs drop from one update is added to the next, so it is only delayed."""

from dataclasses import dataclass
from typing import Protocol

from fedload.basics import Floats, Tensor
from fedload.updates.transform import Transform


class SavedVector(Protocol):
    """Values that a client keeps from one task to the next."""

    def load(self) -> Tensor | None: ...

    def save(self, values: Floats) -> None: ...


@dataclass(frozen=True)
class ErrorFeedback(Transform):
    residual: SavedVector

    def encode(self, values: Tensor, reference: Tensor) -> bytes:
        if (residual := self.residual.load()) is not None:
            values = values + residual
        body = self.rest.encode(values, reference)
        self.residual.save(values - self.rest.decode(body, reference))
        return body
