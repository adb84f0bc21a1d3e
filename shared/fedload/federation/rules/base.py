"""What every aggregation rule takes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from fedload.basics import Tensor


class Update(NamedTuple):
    client: str
    weights: Tensor
    samples: int


# Updates come in client order, so a sum over them gives the same bits every time.
Rule: TypeAlias = Callable[[Tensor, Sequence[Update]], Tensor]
