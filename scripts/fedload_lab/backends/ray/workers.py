"""Ray's workers. Their nodes share no files, so readings and the user's code travel through Ray."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from fedload.client.identity import ClientData
from fedload.series.readings import METER_FILE, READINGS_FILE
from fedload.user_code import UserFiles
from fedload_lab.backends.ray.cluster import Files, RayCluster, unpack
from fedload_lab.runs.data_source import DataSource
from fedload_lab.runs.study import Study

ResultT = TypeVar("ResultT")


class RayWorkers:
    """`Workers` says what each method does."""

    def __init__(self, cluster: RayCluster, study: Study) -> None:
        self._cluster, self._dataset = cluster, study.dataset
        self._shared: dict[Path, Any] = {}
        code = tuple((file.name, file.read_bytes()) for file in study.user_files)
        self.user_files: Callable[[], UserFiles] = partial(_user_files, code)

    def source(self, client: str) -> DataSource:
        local = self._dataset.source(client)
        if local.folder not in self._shared:
            self._shared[local.folder] = self._cluster.share(home_files(local.folder))
        return _SharedSource(local.folder, local.hash, local.generated, self._shared[local.folder])

    def submit(self, work: Callable[[], ResultT], client: str | None = None) -> Future[ResultT]:
        return self._cluster.submit(work)


def home_files(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in (METER_FILE, READINGS_FILE)}


@dataclass(frozen=True)
class _SharedSource(DataSource):
    files: Any = None  # Ray's reference to them, which a worker follows only if it has not read them yet

    def read_home(self) -> ClientData:
        import ray

        with TemporaryDirectory(prefix="fedload-") as scratch:
            unpack(ray.get(self.files), Path(scratch))
            return ClientData.read(Path(scratch))


def _user_files(code: tuple[tuple[str, bytes], ...]) -> UserFiles:
    return tuple(Path(_code_folder(code).name) / name for name, _ in code)


@cache
def _code_folder(code: tuple[tuple[str, bytes], ...]) -> TemporaryDirectory[str]:
    """Writes the user's files once for the worker's lifetime, since loaded code is cached by path."""
    folder = TemporaryDirectory(prefix="fedload-")
    unpack(dict(code), Path(folder.name))
    return folder
