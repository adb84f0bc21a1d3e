"""Connecting to Ray, and what it takes to work on nodes that share no files with this machine."""

import logging
import os
import site
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

from fedload.errors import FedloadError
from fedload.files import cache_home, write_atomically
from fedload.hashing import code_version
from fedload_lab.processes.pool import SINGLE_THREADED

Files: TypeAlias = dict[str, bytes]  # by relative path
ResultT = TypeVar("ResultT")

RETRIES = 5  # how often a task is retried after its worker or node is lost


def private_ray_environment(home: Path) -> dict[str, str]:
    """The environment for a Ray that listens only on loopback and makes no outside requests.

    Even with usage statistics off, Ray queries the cloud providers' metadata addresses, unless its home
    folder has the file that is written here.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    kept = {"XDG_CACHE_HOME": str(cache_home()), "PYTHONUSERBASE": site.getuserbase()}
    return kept | {
        "HOME": str(home),
        "RAY_BACKEND_LOG_LEVEL": "error",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


class RayCluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._call = ray.remote(max_retries=RETRIES, num_cpus=1)(_call)

    def share(self, value: object) -> Any:
        """Stores an argument that many tasks take, so that it is sent to each node only once."""
        return self._ray.put(value)

    def cores(self) -> int:
        return max(int(self._ray.cluster_resources().get("CPU", 0)), 1)

    def submit(
        self,
        function: Callable[..., ResultT],
        *arguments: object,
        then: Callable[[ResultT], Any] = lambda result: result,
    ) -> Future[Any]:
        """Runs `function` on Ray, and then `then` on its result in this process, for the future's value."""
        future: Future[Any] = Future()

        def finish(done: Future[Any]) -> None:
            try:
                future.set_result(then(done.result()))
            except self._ray.exceptions.RayTaskError as error:
                future.set_exception(error.cause)
            except self._ray.exceptions.RayError as error:
                future.set_exception(BrokenExecutor(f"Ray lost the task: {type(error).__name__}."))
            except Exception as error:
                future.set_exception(error)

        self._call.remote(_version(), function, *arguments).future().add_done_callback(finish)
        return future


@contextmanager
def ray_cluster(workers: int | None) -> Iterator[RayCluster]:
    """Connects to the cluster at RAY_ADDRESS or, if that is not set, starts one on this machine."""
    address = os.environ.get("RAY_ADDRESS")
    with TemporaryDirectory(prefix="fedload-") as home:
        with _environment({} if address else private_ray_environment(Path(home)) | SINGLE_THREADED):
            try:
                import ray
            except ModuleNotFoundError:
                raise FedloadError("The ray back end needs Ray. In the clone: pip install '.[ray]'") from None
            own = {} if address else {"num_cpus": workers, "include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
            except (ConnectionError, ValueError) as error:
                raise FedloadError(f"Ray does not answer at {address or 'this machine'}: {error}") from None
        try:
            yield RayCluster(ray)
        finally:
            ray.shutdown()


def pack(folder: Path) -> Files:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpack(files: Files, folder: Path, *, durable: bool = False) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content, durable=durable)


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    """Changes the environment for a while, which is the only way to pass variables to Ray's processes."""
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@cache
def _version() -> str:
    return code_version("fedload", "fedload_server", "fedload_lab")


def _call(version: str, function: Callable[..., ResultT], *arguments: object) -> ResultT:
    if version != _version():
        raise FedloadError("A Ray node has another version of fedload than this. Install the same on all.")
    return function(*arguments)
