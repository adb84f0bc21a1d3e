"""The processes that work on a run's readings, on this machine or on a cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from fedload.user_code import UserFiles
from fedload_lab.processes.sticky_pool import StickyPool, sticky_pool
from fedload_lab.runs.data_source import DataSource
from fedload_lab.runs.dataset import DataSet

ResultT = TypeVar("ResultT")


class Workers(Protocol):
    """Work may run on another machine, so it reaches files only through `source` and `user_files`."""

    user_files: Callable[[], UserFiles]  # Call this in the worker.

    def source(self, client: str) -> DataSource: ...

    def submit(self, work: Callable[[], ResultT], client: str | None = None) -> Future[ResultT]:
        """`client` is the one whose readings the work needs, which some worker may hold already."""


class LocalWorkers:
    def __init__(self, pool: StickyPool, dataset: DataSet, user_files: UserFiles) -> None:
        self._pool, self._dataset = pool, dataset
        self.user_files: Callable[[], UserFiles] = partial(tuple, user_files)

    def source(self, client: str) -> DataSource:
        return self._dataset.source(client)

    def submit(self, work: Callable[[], ResultT], client: str | None = None) -> Future[ResultT]:
        return self._pool.submit(client and self._dataset.homes[client], work)


@contextmanager
def local_workers(
    dataset: DataSet, user_files: UserFiles, count: int | None, logs: Path
) -> Iterator[LocalWorkers]:
    with sticky_pool(count, logs / "workers.log") as pool:
        yield LocalWorkers(pool, dataset, user_files)
