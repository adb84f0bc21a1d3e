"""The engine's clock. A simulation uses a virtual clock instead of this one."""

import time


class Clock:
    def now(self) -> float:
        """The time in seconds that deadlines are compared with."""
        return time.monotonic()

    def elapsed(self) -> float:
        """The time in seconds that measures a round's length: its computing, transfer and waiting."""
        return self.now()

    def simulated(self) -> float | None:
        """In a simulation, the seconds since the run's start. Computing counts by a model."""
        return None

    def calendar(self) -> float:
        """The seconds since 1970, which a schedule goes by."""
        return time.time()

    def wall(self) -> float:
        """The real time in seconds, even in a simulation."""
        return time.monotonic()
