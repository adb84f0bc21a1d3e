"""How fast each caller may send requests."""

import threading
import time
from collections.abc import Callable, Hashable

from fedload_server.refusals import TooFastError

REQUESTS_A_SECOND = 100
BURST = 500


class RateLimit:
    """A bucket for each caller, which fills at a steady rate and which each request draws on."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: dict[Hashable, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def admit(self, caller: Hashable) -> None:
        with self._lock:
            now = self._clock()
            level, then = self._buckets.get(caller, (BURST, now))
            level = min(level + (now - then) * REQUESTS_A_SECOND, BURST)
            if level < 1:
                raise TooFastError(f"The limit is {REQUESTS_A_SECOND} requests a second.")
            self._buckets[caller] = level - 1, now
