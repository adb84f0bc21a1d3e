"""A client's link to the server, and how long a transfer takes on it."""

from typing import Annotated

from pydantic import Field

from fedload.basics import Document

SEGMENT_BYTES = 1460


class Link(Document):
    up: Annotated[float, Field(ge=0.1)]  # kbit/s
    down: Annotated[float, Field(ge=0.1)]
    latency: Annotated[float, Field(ge=0, le=60)] = 0.0  # the round-trip time in seconds
    loss: Annotated[float, Field(ge=0, le=0.9)] = 0.0  # the share of TCP segments that are lost

    def streaming_seconds(self, size: int, rate: float) -> float:
        """The mean time to send `size` bytes. A lost segment is sent again after an idle round trip."""
        retries = self.loss / (1 - self.loss)
        return size * 8 / (1000 * rate) * (1 + retries) + size / SEGMENT_BYTES * retries * self.latency


# These are rough figures for what an application gets, well below each technology's peak rate.
PROFILES = {
    "nb-iot": Link(up=20, down=25, latency=1.6, loss=0.01),
    "power-line": Link(up=10, down=10, latency=0.5, loss=0.05),
    "lte": Link(up=5_000, down=20_000, latency=0.05, loss=0.001),
    "fiber": Link(up=100_000, down=100_000, latency=0.01),
}
