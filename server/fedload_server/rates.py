"""How fast each caller may send requests."""

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter

from fedload_server.refusals import TooFastError
from fedload_server.tokens import Identity

MAX_REQUESTS, WINDOW_SECONDS = 500, 5


class RateLimit:
    def __init__(self) -> None:
        self._limiter = SlidingWindowCounterRateLimiter(MemoryStorage())
        self._limit = RateLimitItemPerSecond(MAX_REQUESTS, WINDOW_SECONDS)

    def admit(self, caller: Identity) -> None:
        if not self._limiter.hit(self._limit, *caller):
            raise TooFastError(f"The limit is {MAX_REQUESTS} requests in {WINDOW_SECONDS} seconds.")
