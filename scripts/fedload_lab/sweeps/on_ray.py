"""A sweep's run as one Ray task: a whole simulation on one core, whose folder comes back at its end."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fedload_lab.backends.base import Options
from fedload_lab.backends.ray.cluster import Files, pack, ray_cluster, unpack
from fedload_lab.backends.ray.workers import home_files
from fedload_lab.execution.runner import run_study
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study


@contextmanager
def runs_on_ray(workers: int | None) -> Iterator[Callable[[Study, RunFolder], Future[None]]]:
    with ray_cluster(workers) as cluster:
        shared: dict[tuple[Path, ...], Any] = {}

        def start(study: Study, run: RunFolder) -> Future[None]:
            folders = study.dataset.folders
            if (key := tuple(folders.values())) not in shared:
                shared[key] = cluster.share(
                    {client: home_files(folder) for client, folder in folders.items()}
                )
            code = {file.name: file.read_bytes() for file in study.user_files}
            return cluster.submit(_run, study, shared[key], code, then=lambda files: _keep(files, run))

        yield start


def _run(study: Study, homes: dict[str, Files], code: Files) -> Files:
    with TemporaryDirectory(prefix="fedload-") as scratch:
        folder = Path(scratch)
        for client, files in homes.items():
            unpack(files, folder / "data" / client)
        unpack(code, folder)
        dataset = replace(study.dataset, folders={client: folder / "data" / client for client in homes})
        here = replace(study, dataset=dataset, user_files=tuple(folder / name for name in code))
        run_study(here, "sim", RunFolder(folder / "run"), Options(lambda _: None, workers=0), lambda _: None)
        return pack(folder / "run")


def _keep(files: Files, run: RunFolder) -> None:
    """Writes a run's files. The summary comes last, since it says that the run is complete."""
    unpack(dict(sorted(files.items(), key=lambda file: file[0] == "summary.json")), run.path)
