"""How fast each caller may send requests.

This does not use the `limits` library. Its store starts a thread every 10 ms to scan all callers, which slows
a server with 1,000 clients by more than half.
"""

import threading
import time
from collections import Counter

from fedload_server.refusals import TooFastError
from fedload_server.tokens import Identity

MAX_REQUESTS, WINDOW_SECONDS = 500, 5


class RateLimit:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[Identity] = Counter()
        self._window_end = 0.0

    def admit(self, caller: Identity) -> None:
        with self._lock:
            if (now := time.monotonic()) >= self._window_end:
                self._counts, self._window_end = Counter(), now + WINDOW_SECONDS
            self._counts[caller] += 1
            if self._counts[caller] > MAX_REQUESTS:
                raise TooFastError(f"The limit is {MAX_REQUESTS} requests in {WINDOW_SECONDS} seconds.")
