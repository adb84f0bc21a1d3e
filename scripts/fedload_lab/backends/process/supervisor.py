"""Child processes that start again when they are killed, and that are killed at the end."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fedload.errors import FedloadError
from fedload_lab.processes.pool import WORKER_ENVIRONMENT


class Program(NamedTuple):
    command: list[str]  # a module, and its arguments
    log: Path
    descriptors: tuple[int, ...] = ()


class Supervisor:
    def __init__(self) -> None:
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._programs: dict[str, Program] = {}
        self._failure = ""
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def start(self, name: str, program: Program) -> None:
        self._programs[name] = program
        with program.log.open("ab") as output:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-uP", "-m", *program.command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=program.descriptors,
                env=os.environ | WORKER_ENVIRONMENT,
                start_new_session=True,  # Ctrl-C must reach only the lab, which then ends its children.
            )

    def require_no_failure(self) -> None:
        if self._failure:
            raise FedloadError(self._failure)

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        # The processes lose nothing in a crash, so they need no graceful shutdown.
        for process in self.processes.values():
            _kill_group(process)
        for process in self.processes.values():
            process.wait()

    def _watch(self) -> None:
        while not self._closing.wait(0.1) and not self._failure:
            for name, process in list(self.processes.items()):
                if (code := process.poll()) is None:
                    continue
                _kill_group(process)  # This ends the dead process's children.
                program = self._programs[name]
                if code > 0:  # The process exited with an error, and would do so again after a restart.
                    self._failure = f"{name} ended with exit code {code}. {program.log} says why."
                    continue
                try:
                    self.start(name, program)
                except OSError as error:
                    self._failure = f"{name} died, and cannot start again: {error.strerror}."


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
