"""Whether each client is connected, and when it was last heard from. None of this is stored."""

import time
from collections.abc import Callable
from dataclasses import dataclass

RECONNECT_SECONDS = 3  # A client may be between two connections for this long.


@dataclass
class Contact:
    """A client's latest request."""

    # Given whether the request is still waiting, this tells whether its connection has ended.
    has_hung_up: Callable[[bool], bool]
    is_kept_alive: bool  # Some proxies close the connection after each request.
    heard: float
    is_overdue: bool = False  # whether it has missed a deadline since

    @property
    def silence(self) -> float:
        return time.monotonic() - self.heard

    def is_connected(self, is_waiting: bool, has_task: bool, call_in: int) -> bool:
        """`call_in` is the interval at which clients call, with no connection in between, or 0."""
        if self.silence < 1.5 * call_in:
            return True
        if self.silence < RECONNECT_SECONDS or (has_task and not is_waiting and not self.is_kept_alive):
            return True
        return not self.has_hung_up(is_waiting)
