"""`process`: gunicorn on loopback and a process for each client, over real HTTP."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.errors import FedloadError
from fedload.wire import TOKEN_FILE
from fedload.wire.operator import Progress, RunHeader
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files
from fedload_lab.backends.capacity import require_room
from fedload_lab.backends.operator import Operator
from fedload_lab.pool import SINGLE_THREADED
from fedload_lab.study import Study
from fedload_server.database import Database
from fedload_server.relay import forward
from fedload_server.tokens import OPERATOR, Identity, enroll

MOST_CLIENTS = 1000


@contextmanager
def open_process(study: Study, options: Options) -> Iterator[Testbed]:
    require_room(study, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), MOST_CLIENTS)
    with TemporaryDirectory(prefix="fedload-") as folder, closing(Processes(study, Path(folder))) as testbed:
        testbed.start_server()
        for client in study.roles:
            testbed.start_client(client, testbed.port)
        yield testbed


class Processes(Operator):
    def __init__(self, study: Study, folder: Path) -> None:
        self._study = study
        self._folder = folder
        self._file_options = [f"--user-file={file}" for file in study.user_files]
        self.server: subprocess.Popen[bytes] | None = None
        self.clients: dict[str, subprocess.Popen[bytes]] = {}
        # The system picks a free port, and the server inherits the socket.
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port: int = self._listener.getsockname()[1]
        (folder / "logs" / "clients").mkdir(parents=True)
        holders = {Identity(role, name): self.storage(name) for name, role in study.roles.items()}
        with closing(Database(folder / "server")) as database:
            enroll(database, holders | {OPERATOR: folder / "operator"})
        self._token = (folder / "operator" / TOKEN_FILE).read_text()

    def storage(self, client: str) -> Path:
        return self._folder / "clients" / client

    def start_server(self) -> None:
        descriptor = self._listener.fileno()
        command = [
            "fedload_server",
            "--state",
            self._folder / "server",
            "serve",
            "--bind",
            f"fd://{descriptor}",
        ]
        self.server = self._start("server", command, descriptor)

    def start_client(self, client: str, port: int) -> None:
        command: list[str | Path] = [
            f"fedload_{self._study.roles[client]}",
            *("--server", f"http://127.0.0.1:{port}"),
            *("--readings", self._study.dataset.folders[client]),
            *("--state", self.storage(client)),
        ]
        self.clients[client] = self._start(f"clients/{client}", command)

    def send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        _require_alive("The server", self.server)
        return forward(self.port, self._token, method, path, body)

    def follow(self, run: str) -> Iterator[Progress]:
        for progress in super().follow(run):
            yield progress
            for client in progress.waiting_for:
                _require_alive(client, self.clients.get(client))

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder / "clients", run, clients, target)

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        shutil.copytree(self._folder / "logs", target, dirs_exist_ok=True)

    def close(self) -> None:
        children = [*self.clients.values(), *filter(None, [self.server])]
        for child in children:
            child.terminate()
        for child in children:
            try:
                child.wait(timeout=10)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        self._listener.close()

    def _start(self, log: str, command: Iterable[object], *descriptors: int) -> subprocess.Popen[bytes]:
        with (self._folder / "logs" / f"{log}.log").open("ab") as output:
            return subprocess.Popen(
                [
                    sys.executable,
                    "-uP",
                    "-m",
                    "fedload_lab.child",
                    str(os.getpid()),
                    *map(str, command),
                    *self._file_options,
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
                env=os.environ | SINGLE_THREADED,
                start_new_session=True,  # Ctrl-C is for the lab, which then ends its children
            )


def _require_alive(name: str, process: subprocess.Popen[bytes] | None) -> None:
    if process and (code := process.poll()) is not None:
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        raise FedloadError(f"{name} died ({cause}).")
