"""The app under gunicorn: one worker, a thread for each long poll, and every socket counted."""

import resource
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker

from fedload.models.cache import exported_model
from fedload.user_code import UserFiles
from fedload.wire.operator import Submission
from fedload.wire.traffic import ByteCounter, CountingSocket
from fedload_server.app import create_app
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.routes import EXCHANGE
from fedload_server.tokens import enrolled_roles


class CountingWorker(ThreadWorker):  # type: ignore[misc]
    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, CountingSocket):
            conn.sock = CountingSocket.adopt(conn.sock, ByteCounter())
        super().enqueue_req(conn)

    def handle_exit(self, sig: int, frame: Any) -> None:
        super().handle_exit(sig, frame)
        self.app.coordinator.close()


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, state: Path, bind: str, data: str | None, user_files: UserFiles, first_run: Submission | None
    ) -> None:
        self._state = state
        self._bind = bind
        self._data = data
        self._user_files = user_files
        self._first_run = first_run
        super().__init__()

    def load_config(self) -> None:
        with closing(Database(self._state)) as database:
            # Twice the fleet: a client that restarts leaves its old poll behind for a while.
            threads = 2 * len(enrolled_roles(database)) + 16
        _allow_open_files(4 * threads)
        settings = {
            "bind": self._bind,
            "worker_class": f"{__name__}.CountingWorker",
            "threads": threads,
            "worker_connections": 3 * threads,
            "keepalive": 3600,  # a client is silent for as long as it trains
            "graceful_timeout": 2,
            "loglevel": "warning",
            "control_socket_disable": True,
            "post_request": self._charge,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """In the worker, after the fork."""
        database = Database(self._state)
        self.coordinator = Coordinator(database, exported_model, self._data, self._user_files)
        if self._first_run and not self.coordinator.runs():
            self.coordinator.submit(self._first_run)
        threading.Thread(target=self.coordinator.drive, daemon=True).start()
        return create_app(database, self.coordinator)

    def _charge(self, worker: Any, request: Any, environ: dict[str, Any], response: Any) -> None:
        # A request that sets no exchange, such as a registration, is charged with the next one.
        if EXCHANGE in environ:
            down, up = environ["gunicorn.socket"].counter.take()
            if exchange := environ[EXCHANGE]:
                self.coordinator.close_exchange(exchange, up, down)


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
