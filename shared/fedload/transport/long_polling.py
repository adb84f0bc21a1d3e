"""How long a client asks the server to hold a request open, so that no proxy between them cuts it."""

import math

from fedload.transport import MAX_WAIT_SECONDS

# After this many uninterrupted waits, the longest wait is tried again, since the proxy may have changed.
RETRY_AFTER_WAITS = 1000
_GATEWAY_TIMEOUTS = (408, 504, 524)


class WaitLimit:
    def __init__(self) -> None:
        self.seconds = MAX_WAIT_SECONDS
        self._last_cut = 0.0
        self._whole_waits = 0

    def note_whole_wait(self) -> None:
        self._whole_waits += 1
        if self._whole_waits == RETRY_AFTER_WAITS:
            self.seconds, self._whole_waits = MAX_WAIT_SECONDS, 0

    def note_cut(self, after: float, status: int | None = None) -> bool:
        """Records that a request was cut off after so many seconds. Returns whether the wait is now shorter.

        A restart of the server cuts requests too, but only a proxy cuts them twice after the same time.
        """
        is_regular = math.isclose(after, self._last_cut, rel_tol=0.1)
        self._last_cut = after
        if not (1 <= after <= self.seconds + 1 and (is_regular or status in _GATEWAY_TIMEOUTS)):
            return False
        self.seconds, self._whole_waits = max(int(0.75 * after), 1), 0
        return True
