"""Types that every part shares."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Role: TypeAlias = Literal["train", "test"]
Period: TypeAlias = Literal["train", "validation", "test"]
PERIODS: tuple[Period, ...] = ("train", "validation", "test")

Floats: TypeAlias = NDArray[np.floating]
Tensor: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]

BAND = (0.1, 0.9)  # the quantiles at the two ends of a forecast's uncertainty band
BAND_WEIGHT = 0.5  # the weight of the band's pinball losses, relative to the forecast's squared error

HOUR = 3600
DAY = 24 * HOUR


class Document(BaseModel):
    """Immutable, checked data that is stored or sent as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()
