"""A pool that sends a client's tasks to the same worker, so its readings are read and encoded only once."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import loky

from fedload_lab.processes.pool import worker_pool

ResultT = TypeVar("ResultT")
_IN_HAND = 2  # A worker has one task running, and the next one already sent.


class _Work(NamedTuple):
    function: Callable[[], Any]
    future: Future[Any]
    is_long: bool


@dataclass
class _Worker:
    executor: Executor
    waiting: deque[_Work] = field(default_factory=deque)
    in_hand: int = 0
    is_held: bool = False  # whether it does long work, behind which nothing should wait

    def is_ready(self) -> bool:
        """The last task of a queue is not sent ahead, so that a worker who runs out first can take it."""
        if not self.in_hand:
            return bool(self.waiting)
        return self.in_hand < _IN_HAND and not self.is_held and len(self.waiting) > 1

    def take(self, work: _Work) -> _Work:
        self.in_hand, self.is_held = self.in_hand + 1, work.is_long
        return work


class StickyPool:
    def __init__(self, executors: list[Executor]) -> None:
        self._workers = [_Worker(executor) for executor in executors]
        self._owners: dict[str, _Worker] = {}
        self._lock = threading.Lock()

    def submit(self, client: str | None, work: Callable[[], ResultT]) -> Future[ResultT]:
        """Work for no client is taken to be long. It goes to the worker that has the least to do."""
        future: Future[ResultT] = Future()
        if client is None:
            owner = min(self._workers, key=lambda worker: worker.in_hand + len(worker.waiting))
        else:
            owner = self._owners.setdefault(client, self._workers[len(self._owners) % len(self._workers)])
        owner.waiting.append(_Work(work, future, is_long=client is None))
        self._dispatch()
        return future

    def _dispatch(self) -> None:
        while taken := self._take():
            worker, work = taken
            try:
                worker.executor.submit(work.function).add_done_callback(
                    partial(self._finish, worker, work.future)
                )
            except Exception as error:  # the worker has died, or the pool is closing
                work.future.set_exception(error)

    def _take(self) -> tuple[_Worker, _Work] | None:
        """Picks a worker's own next task. An idle worker takes the last task of the longest queue."""
        with self._lock:
            for worker in self._workers:
                if worker.is_ready():
                    return worker, worker.take(worker.waiting.popleft())
            longest = max((worker.waiting for worker in self._workers), key=len)
            for worker in self._workers:
                if longest and not worker.in_hand:
                    return worker, worker.take(longest.pop())
            return None

    def _finish(self, worker: _Worker, future: Future[Any], done: Future[Any]) -> None:
        if error := done.exception():
            # The worker's slot is not freed, since the run will not go on with this pool.
            future.set_exception(error)
            return
        with self._lock:
            worker.in_hand -= 1
        self._dispatch()
        future.set_result(done.result())


@contextmanager
def sticky_pool(workers: int | None, log_file: Path) -> Iterator[StickyPool]:
    """`workers` means the same as for `worker_pool`. A worker's process starts with its first task."""
    sizes = [0] if workers == 0 else [1] * (workers or loky.cpu_count())
    with ExitStack() as stack:
        yield StickyPool([stack.enter_context(worker_pool(size, log_file)) for size in sizes])
