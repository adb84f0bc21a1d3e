"""The app under gunicorn: one worker, with a thread for each client that waits."""

import resource
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from fedload.federation.clock import Clock
from fedload.files import exclusive
from fedload.models.cache import exported_model
from fedload.protocol.operator import Submission
from fedload.user_code import UserFiles
from fedload_server.admission import Admission
from fedload_server.app import create_app
from fedload_server.call import CALL
from fedload_server.call_ins import MAX_WAITING
from fedload_server.client_service import ClientService
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.operator_service import OperatorService
from fedload_server.tokens import MAX_CLIENTS

THREADS = MAX_WAITING + 100  # This is an upper limit. Each thread starts when it is first needed.
CONNECTIONS = MAX_CLIENTS + 2 * THREADS  # A client that restarts leaves its old connection open for a while.


@dataclass(frozen=True)
class Site:
    state: Path
    bind: str
    user_files: UserFiles = ()
    tls: ssl.SSLContext | None = None
    data: str | None = None  # the name of the clients' data set, which runs record
    first_run: Submission | None = None
    is_pilot: bool = False  # whether the clients are other people's devices
    clock: Clock | None = None
    call_in: int = 0  # the seconds between an idle client's calls, if the operator has chosen them


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, site: Site) -> None:
        self._site = site
        self._coordinator: Coordinator | None = None
        self._held = ExitStack()
        self.tls = site.tls
        # Opening the store here reports a bad one in a single message, before it can crash a worker.
        Database(site.state).close()
        super().__init__()

    def load_config(self) -> None:
        _allow_open_files(CONNECTIONS + 100)
        settings = {
            "bind": self._site.bind,
            "worker_class": "fedload_server.worker.CountingWorker",
            "threads": THREADS,
            "worker_connections": CONNECTIONS,
            "keepalive": 86_400,  # a client is silent for as long as it trains
            "graceful_timeout": 2,
            "loglevel": "warning",
            "control_socket_disable": True,
            "post_request": _charge,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Builds the app in the worker, after the fork.

        The worker of a killed server may still be exiting, so this waits for the state folder's lock.
        """
        site = self._site
        self._held.enter_context(exclusive(site.state, f"Another server is using {site.state}.", patience=20))
        database = Database(site.state)
        admission = Admission(site.user_files, site.data, site.is_pilot)
        self._coordinator = Coordinator(database, exported_model, admission, site.clock, site.call_in)
        operator = OperatorService(self._coordinator)
        if site.first_run and not operator.runs():
            operator.submit(site.first_run)
        for lane in self._coordinator.lanes:
            threading.Thread(target=self._coordinator.drive, args=[lane], daemon=True).start()
        return create_app(database, ClientService(self._coordinator), operator)

    def release(self) -> None:
        if self._coordinator:
            self._coordinator.close()


def _charge(worker: Any, request: Any, environ: dict[str, Any], response: Any) -> None:
    with suppress(KeyError, OSError):
        environ["gunicorn.socket"].flush()
    if call := environ.get(CALL):
        call.finish()


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
