"""The time, as the engine sees it. A simulation gives it a virtual clock instead of this one."""

import time


class Clock:
    def now(self) -> float:
        """The seconds that deadlines are measured in."""
        return time.monotonic()

    def elapsed(self) -> float:
        """The seconds that a round's computing, transfer and waiting add up to."""
        return self.now()

    def wall(self) -> float:
        """The seconds that someone who watches the run really waits."""
        return time.monotonic()
