"""A pool of worker processes."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import loky

from fedload_lab.processes.child import end_with_parent

# Workers and clients already fill the cores, so a thread pool in each would only fight the others.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# By default glibc hands each large array's memory back to the system, and pays again for the next one.
WORKER_ENVIRONMENT = SINGLE_THREADED | {
    "MALLOC_MMAP_THRESHOLD_": "8000000",
    "MALLOC_TRIM_THRESHOLD_": "16000000",
}

ResultT = TypeVar("ResultT")


@contextmanager
def worker_pool(workers: int | None, log_file: Path = Path(os.devnull)) -> Iterator[Executor]:
    """`workers=None` starts one for each core. 0 works in this process, for a caller that is a worker."""
    if workers == 0:
        yield _InThisProcess()
        return
    # Unlike the standard pool, loky's does not run the caller's main module again.
    pool = loky.ProcessPoolExecutor(
        workers or loky.cpu_count(),
        initializer=_start_worker,
        initargs=(os.getpid(), log_file),
        # A worker fills its bounded caches, which loky would take for a leak and answer with a restart.
        env=WORKER_ENVIRONMENT | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


class _InThisProcess(Executor):
    def submit(self, function: Callable[..., ResultT], /, *arguments: Any, **named: Any) -> Future[ResultT]:
        future: Future[ResultT] = Future()
        future.set_result(function(*arguments, **named))
        return future


def _start_worker(parent: int, log_file: Path) -> None:
    end_with_parent(parent)
    os.setpgrp()  # Ctrl-C must reach only the lab, which then ends its workers.
    with log_file.open("a") as log:
        os.dup2(log.fileno(), 2)  # LiteRT and TensorFlow write notices straight to standard error.
