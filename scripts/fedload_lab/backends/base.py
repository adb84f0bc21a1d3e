"""What the lab asks of a back end."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

from fedload.client.identity import kept_files
from fedload.wire.operator import Artifact, Progress, RunHeader, RunRecord, Submission
from fedload_lab.study import Study


class Testbed(Protocol):
    """A server and its clients, ready for a run."""

    def submit(self, submission: Submission) -> RunHeader: ...

    def follow(self, run: str) -> Iterator[Progress]:
        """Until the run ends. Each round appears once."""

    def cancel(self, run: str) -> None: ...

    def record(self, run: str) -> RunRecord: ...

    def latest(self, run: str, artifact: Artifact) -> bytes: ...

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        """From each client's own storage, which is not the wire, to `target/<client>`."""

    def copy_logs(self, run: RunHeader, target: Path) -> None: ...


class Options(NamedTuple):
    say: Callable[[str], None]
    workers: int | None = None


Opener: TypeAlias = Callable[[Study, Options], AbstractContextManager[Testbed]]


def copy_local_client_files(storages: Path, run: str, clients: Iterable[str], target: Path) -> None:
    for client in clients:
        shutil.copytree(kept_files(storages / client, run), target / client, dirs_exist_ok=True)
