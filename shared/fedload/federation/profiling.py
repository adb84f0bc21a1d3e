"""The CPU time and memory that a rule takes."""

import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager

from fedload.protocol.round_log import Cost


class Profiler:
    def __init__(self) -> None:
        self._cpu_seconds, self._peak_bytes = 0.0, 0

    @contextmanager
    def measuring(self, held_bytes: int = 0) -> Iterator[None]:
        """Measures a block. `held_bytes` is memory that the block uses but that was allocated before it."""
        tracemalloc.start()
        started = time.thread_time()
        try:
            yield
        finally:
            self._cpu_seconds += time.thread_time() - started
            self._peak_bytes = max(self._peak_bytes, held_bytes + tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    def cost(self) -> Cost:
        return Cost(cpu_seconds=round(self._cpu_seconds, 6), peak_bytes=self._peak_bytes)
