"""Finding a run by its id: among the folders in runs/, or on a server."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fedload.errors import FedloadError
from fedload_lab.backends.docker.containers import Containers
from fedload_lab.backends.docker.engine import Project, engine_answers
from fedload_lab.backends.pilot import Pilot
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import ServerAccess


def folder_of(run: Path, access: ServerAccess | None) -> RunFolder | None:
    """The folder that a path or an id names. None means an id to look for on the server."""
    if run.exists() or not re.fullmatch("[0-9a-f]{8}", str(run)):
        if access:
            raise FedloadError("With --server, give the run's id. A folder knows its own server.")
        return RunFolder.open(run)
    folder = None if access else folders_by_id(Path("runs")).get(str(run))
    # A run on the Compose testbed goes on without its command, so its folder may be behind.
    return folder if folder and (folder.is_complete() or folder.summary().backend != "docker") else None


def folders_by_id(root: Path) -> dict[str, RunFolder]:
    """If two folders have one id, a complete one comes first."""
    found: dict[str, RunFolder] = {}
    for path in sorted(root.glob("*")):
        with suppress(FedloadError):
            summary = (folder := RunFolder.open(path)).summary()
            if summary.status == "complete" or summary.id not in found:
                found[summary.id] = folder
    return found


@contextmanager
def server_with(run: str | None, access: ServerAccess | None) -> Iterator[Pilot | Containers]:
    """A pilot's server, or else the Compose testbed's. It must have the run, if one is named."""
    if run and not (access or engine_answers()):
        raise FedloadError(f"No folder in runs/ has the run {run}. Give its folder, or its pilot's --server.")
    with closing(Pilot(access) if access else Containers.standing(Project())) as server:
        server.fleet(patience=3)  # This fails quickly if the server is down.
        if run and run not in (each.id for each in server.runs()):
            raise FedloadError(f"The server has no run {run!r}.")
        yield server
