"""A running Compose testbed, reached through `docker exec` and its volumes."""

import base64
import json
import subprocess
import tarfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Self

from fedload.client.identity import ERROR_FILE
from fedload.errors import FedloadError
from fedload.files import write_atomically
from fedload.protocol.operator import Progress, RunHeader
from fedload_lab.backends.docker.compose_file import service_name
from fedload_lab.backends.docker.engine import Project
from fedload_lab.backends.operator import Operator
from fedload_server.relay import UNREACHABLE

REVIVE_SECONDS = 5


class Containers(Operator):
    def __init__(self, project: Project) -> None:
        self._project = project
        self._relay: subprocess.Popen[bytes] | None = None

    @classmethod
    def standing(cls, project: Project) -> Self:
        project.revive()
        if "server" not in project.running():
            raise FedloadError("The testbed is not up. Start it with `docker compose up --detach`.")
        return cls(project)

    def send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        relay = self._relay or self._start_relay()
        if relay and relay.stdin and relay.stdout:
            # The relay is reused only once it has answered. After an interrupt, its reply would be stale.
            self._relay = None
            try:
                relay.stdin.write(json.dumps([method, path, body]).encode() + b"\n")
                relay.stdin.flush()
                status, content = json.loads(relay.stdout.readline())
                self._relay = relay
                return status, base64.b64decode(content)
            except (OSError, ValueError):  # The server's container has stopped.
                pass
            finally:
                if not self._relay:
                    _end(relay)
        return UNREACHABLE, b""

    def follow(self, run: str) -> Iterator[Progress]:
        looked = time.monotonic()
        for progress in super().follow(run):
            yield progress
            if time.monotonic() > looked + REVIVE_SECONDS:
                self._project.revive()
                looked = time.monotonic()

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        for client, name, content in self._kept_files(run, clients):
            write_atomically(target / client / name, content)

    def client_errors(self, run: str, clients: Iterable[str], file: str = ERROR_FILE) -> dict[str, str]:
        return {client: text.decode() for client, _, text in self._kept_files(run, clients, file)}

    def _kept_files(
        self, run: str, clients: Iterable[str], file_name: str = ""
    ) -> Iterator[tuple[str, str, bytes]]:
        """Yields each file's client, name and content from the volumes, which outlast the containers."""
        names = {service_name(client): client for client in clients}
        command = [
            *("docker", "run", "--rm", "--network", "none", "--entrypoint", "tar", "--workdir", "/tmp"),
            *(f"--volume={self._project.name}_{name}:/tmp/{name}:ro" for name in names),
            *("fedload-train", "--create", "--ignore-failed-read"),
            *(f"{name}/runs/{run}/{file_name}" for name in names),
        ]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tar,
            suppress(tarfile.ReadError),
            tarfile.open(fileobj=tar.stdout, mode="r|") as archive,
        ):
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    path = PurePosixPath(member.name)
                    yield names[path.parts[0]], path.name, file.read()
        if tar.returncode:
            raise FedloadError("The clients' volumes could not be read.")

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        logs = self._project.compose("logs", "--no-color", "--timestamps", "--since", run.submitted)
        (target / "containers.log").write_text(logs, encoding="utf-8")

    def close(self) -> None:
        if self._relay:
            _end(self._relay)
            self._relay = None

    def _start_relay(self) -> subprocess.Popen[bytes] | None:
        if not (server := self._project.running().get("server")):
            self._project.revive()
            return None
        return subprocess.Popen(
            ["docker", "exec", "--interactive", server, "python", "-m", "fedload_server.relay"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _end(relay: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), relay:
        relay.terminate()
