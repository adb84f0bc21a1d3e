"""`ray`: `sim` with its clients' tasks on Ray. A client's state stays here, and travels with each task."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cachetools import LRUCache

from fedload.basics import Role
from fedload.client.identity import MAX_CACHED_CLIENTS, Client, ClientData
from fedload.client.outcome import Outcome
from fedload.client.work import perform
from fedload.privacy.policy import LAB_POLICY
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Downloads, Task
from fedload.series.readings import METER_FILE, READINGS_FILE
from fedload.user_code import UserFiles
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.backends.ray.cluster import Files, RayCluster, pack, ray_cluster, unpack
from fedload_lab.backends.simulation.testbed import simulation
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study


@contextmanager
def open_ray(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    with ray_cluster(options.workers) as cluster:
        start = RayClients(cluster, study, folder.client_states).start
        with simulation(study, folder, lambda: nullcontext(start)) as testbed:
            yield testbed


def home_files(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in (METER_FILE, READINGS_FILE)}


class RayClients:
    def __init__(self, cluster: RayCluster, study: Study, storages: Path) -> None:
        self._cluster = cluster
        self._study = study
        self._storages = storages
        self._readings = {
            name: cluster.share(home_files(folder)) for name, folder in study.dataset.folders.items()
        }
        self._code = tuple((file.name, file.read_bytes()) for file in study.user_files)

    def start(self, client: str, task: Task, blobs: Downloads) -> Future[Outcome]:
        kept = pack(storage := self._storages / client)
        who = client, self._study.roles[client], self._study.dataset.hashes[client]
        arguments = who, self._readings[client], self._code, kept, task.encode(), blobs
        return self._cluster.submit(_perform, *arguments, then=partial(_keep, storage, kept))


def _keep(storage: Path, before: Files, result: tuple[Outcome, Files]) -> Outcome:
    outcome, after = result
    unpack(dict(after.items() - before.items()), storage, durable=True)
    for name in before.keys() - after.keys():
        (storage / name).unlink()
    return outcome


# The rest runs on Ray's workers.

_DATA: LRUCache[str, ClientData] = LRUCache(MAX_CACHED_CLIENTS)


def _perform(
    who: tuple[str, Role, str],
    readings: Files,
    code: tuple[tuple[str, bytes], ...],
    kept: Files,
    message: bytes,
    blobs: Downloads,
) -> tuple[Outcome, Files]:
    name, role, data_hash = who
    with TemporaryDirectory(prefix="fedload-") as scratch:
        folder, storage = Path(scratch) / "readings", Path(scratch) / "storage"
        if data_hash not in _DATA:
            unpack(readings, folder)
            _DATA[data_hash] = ClientData.read(folder)
        unpack(kept, storage)
        client = Client(
            name, role, _DATA[data_hash], storage, LAB_POLICY, _user_files(code)[1] if code else ()
        )
        return perform(decode_task(message), client, blobs), pack(storage)


@cache
def _user_files(code: tuple[tuple[str, bytes], ...]) -> tuple[object, UserFiles]:
    """Writes the user's files once for the worker's lifetime, since loaded code is cached by path."""
    holder = TemporaryDirectory(prefix="fedload-")
    unpack(dict(code), Path(holder.name))
    return holder, tuple(Path(holder.name) / name for name, _ in code)
