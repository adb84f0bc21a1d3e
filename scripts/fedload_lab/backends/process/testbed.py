"""`process`: gunicorn on loopback and a process for each client, over real HTTP."""

import json
import os
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.client.identity import ERROR_FILE
from fedload.protocol.operator import RunHeader
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files, local_client_errors
from fedload_lab.backends.capacity import require_room
from fedload_lab.backends.operator import Operator
from fedload_lab.backends.process.supervisor import Program, Supervisor
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_server.database import Database
from fedload_server.relay import forward
from fedload_server.tokens import OPERATOR, Identity, enroll_only, new_token, token_in

MAX_CLIENTS = 1000


@contextmanager
def open_process(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    require_room(study, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), MAX_CLIENTS)
    with closing(Processes(study, folder)) as testbed:
        testbed.start_server()
        testbed.start_clients(dict.fromkeys(study.roles, testbed.port))
        yield testbed


class Processes(Operator):
    def __init__(self, study: Study, folder: RunFolder) -> None:
        self._study = study
        self._folder = folder
        self._file_options = [f"--user-file={file}" for file in study.user_files]
        (folder.logs / "clients").mkdir(parents=True, exist_ok=True)
        # Tokens are new at each start, and are kept out of the run folder.
        self._tokens = TemporaryDirectory(prefix="fedload-")
        self._token = new_token()
        tokens = {Identity(role, name): token_in(self.token_file(name)) for name, role in study.roles.items()}
        with closing(Database(folder.server_state)) as database:
            enroll_only(database, tokens | {OPERATOR: self._token})
        # The system picks a free port. The server inherits the socket, so the port survives a restart.
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.port: int = self._listener.getsockname()[1]
        self.supervisor = Supervisor()

    def token_file(self, client: str) -> Path:
        return Path(self._tokens.name) / client

    def start_server(self) -> None:
        descriptor = self._listener.fileno()
        command = [
            *("fedload_lab.processes.child", str(os.getpid()), "fedload_server"),
            f"--state={self._folder.server_state}",
            "serve",
            f"--fd={descriptor}",
        ]
        log = self._folder.logs / "server.log"
        self.supervisor.start("The server", Program([*command, *self._file_options], log, (descriptor,)))

    def start_clients(self, ports: Mapping[str, int]) -> None:
        """Starts the clients. `ports` gives the port at which each one finds the server."""
        clients = [
            (
                self._study.roles[client],
                str(self._folder.logs / "clients" / f"{client}.log"),
                [
                    f"--server=http://127.0.0.1:{port}",
                    "--allow-plain",
                    f"--readings={self._study.dataset.folders[client]}",
                    f"--state={self._folder.client_states / client}",
                    f"--token={self.token_file(client)}",
                    *self._file_options,
                ],
            )
            for client, port in ports.items()
        ]
        (listing := Path(self._tokens.name) / ".clients").write_text(json.dumps(clients))
        command = ["fedload_lab.backends.process.fork_server", str(os.getpid()), str(listing)]
        self.supervisor.start("The clients", Program(command, self._folder.logs / "clients.log"))

    def send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        self.supervisor.require_no_failure()
        return forward(self.port, self._token, method, path, body, timeout=10)

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder.client_states, run, clients, target)

    def client_errors(self, run: str, clients: Iterable[str], file: str = ERROR_FILE) -> dict[str, str]:
        return local_client_errors(self._folder.client_states, run, clients, file)

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        pass

    def close(self) -> None:
        self.supervisor.close()
        self._listener.close()
        self._tokens.cleanup()
