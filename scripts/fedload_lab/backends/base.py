"""What the lab asks of a back end."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from fedload.client.identity import ERROR_FILE, kept_files
from fedload.federation.record import RunRecord
from fedload.protocol.operator import Artifact, Progress, RunHeader, Submission
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.summary import ServerAccess
from fedload_lab.runs.workers import Workers


class Testbed(Protocol):
    """A server and its clients, ready for a run."""

    def submit(self, submission: Submission) -> RunHeader:
        """Adds a run. Submitting the id of an earlier run does not start a second one."""

    def resume(self, run: str) -> RunHeader: ...

    def follow(self, run: str) -> Iterator[Progress]:
        """Yields progress from the first round until the run ends. Each round appears once."""

    def stop(self, run: str, has_failed: bool = False) -> None:
        """`has_failed` says that an error in the command is the cause, and not the operator's wish."""

    def record(self, run: str) -> RunRecord: ...

    def latest(self, run: str, artifact: Artifact) -> bytes: ...

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        """Copies files from each client's storage to `target/<client>`. They do not count as traffic."""

    def client_errors(self, run: str, clients: Iterable[str], file: str = ERROR_FILE) -> dict[str, str]:
        """Each client's file on its latest exception, if the lab can read the clients' storage."""

    def idle_workers(self) -> Workers | None:
        """The workers that did the clients' tasks, if any. They hold the readings for the baselines."""

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        """Copies the logs that the back end does not already write to `target`."""


class Options(NamedTuple):
    say: Callable[[str], None]
    workers: int | None = None
    server: ServerAccess | None = None
    ignored: tuple[str, ...] = ()  # a sentence for each setting that has no effect
    preset: str | None = None  # the preset or the experiment file, for the live page to show
    pretrained_cache: Path | None = None  # the folder in which a sweep has put the pretrained forecasts
    meanwhile: Callable[[], object] = lambda: None  # The command does this while it waits for the baselines.


Opener: TypeAlias = Callable[[Study, RunFolder, Options], AbstractContextManager[Testbed]]


def local_client_errors(storages: Path, run: str, clients: Iterable[str], name: str) -> dict[str, str]:
    files = {client: kept_files(storages / client, run) / name for client in clients}
    return {client: file.read_text(encoding="utf-8") for client, file in files.items() if file.exists()}


def copy_local_client_files(storages: Path, run: str, clients: Iterable[str], target: Path) -> None:
    for client in clients:
        shutil.copytree(kept_files(storages / client, run), target / client, dirs_exist_ok=True)
