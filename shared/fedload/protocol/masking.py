"""The messages of a masked sum. It takes four trips: keys, shares, masked vectors, and unmasking."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt

from fedload.basics import Document
from fedload.hashing import sha256
from fedload.protocol.results import Result

Purpose: TypeAlias = Literal["moments", "train", "evaluate", "compare", "scores", "counts", "load"]

MAX_VARIANCE = 2 * 10**12  # NumPy's Poisson draws are inexact for means far above half of this.
MAX_CHANGE = 8  # Without noise, each value of an update is limited to this size, so that no sum can wrap.


class WithBytes(Document):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Noise(Document):
    """The noise that each client adds to its update."""

    clip: PositiveFloat  # the greatest length of an update
    units: PositiveInt  # how many integer units that length becomes
    variance: Annotated[int, Field(gt=0, le=MAX_VARIANCE)]  # of one client's noise, in those units
    length: PositiveInt  # how many values an update has
    survivors: PositiveInt  # the fewest clients whose sum may be unmasked
    is_repeatable: bool  # whether the noise comes from the run's seed, which the server knows


class Terms(Document):
    """What a client agrees to when it joins a sum. Its keys are good for these terms alone."""

    purpose: Purpose
    round: int
    plan: str | None = None
    model: str | None = None
    size: PositiveInt  # how many clients were asked
    min_group: PositiveInt
    noise: Noise | None = None

    @property
    def min_survivors(self) -> int:
        return max(self.min_group, self.noise.survivors if self.noise else 0)

    @property
    def scale(self) -> float:
        """How many integer units a change of 1 becomes."""
        if self.noise:
            return self.noise.units / self.noise.clip
        return float((2**31 - 1) // self.size // MAX_CHANGE - 1)

    def context(self, run: str) -> bytes:
        return bytes.fromhex(sha256(run.encode() + self.encode()))


class Inbox(WithBytes):
    """The boxes that a client's neighbors sealed for it, in their order."""

    boxes: bytes
    silent: tuple[int, ...] = ()  # the neighbors that sent none


class PublicKeys(Result, WithBytes):
    kind: Literal["keys"] = "keys"
    keys: bytes
    min_group: PositiveInt | None = None  # the device's own smallest group, if it is above the sum's


class SealedShares(Result, WithBytes):
    kind: Literal["shares"] = "shares"
    boxes: bytes


class Masked(Result, WithBytes):
    """The masked numbers of a vector. Its masked weights, if any, travel as the update."""

    kind: Literal["masked"] = "masked"
    numbers: bytes


class Revealed(Result, WithBytes):
    kind: Literal["unmask"] = "unmask"
    shares: bytes
