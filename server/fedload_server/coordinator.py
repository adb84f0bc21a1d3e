"""Runs the engine in real time on a threaded server, and gives it the queued runs one after another.

The client and operator services use the engine only while they hold the coordinator's lock.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal

from fedload.errors import StorageError
from fedload.experiment.links import Link
from fedload.federation.clock import Clock
from fedload.federation.engine import Engine
from fedload.federation.resources import Exporter
from fedload.hashing import code_version
from fedload.protocol.results import Registration
from fedload.user_code import UserFiles
from fedload_server.database import Database
from fedload_server.store import Store
from fedload_server.tokens import enrolled_roles

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25


class Coordinator:
    def __init__(
        self, database: Database, export: Exporter, user_files: UserFiles = (), clock: Clock | None = None
    ) -> None:
        self.roles = partial(enrolled_roles, database)
        self.database = database
        self.store = Store(database)
        self.user_files = user_files
        self.registrations: dict[str, Registration] = {}
        self.offline: set[str] = set()  # the clients that missed a deadline, and have been silent since
        self.wakers: dict[str, threading.Event] = {}  # one for each client that waits for a task
        self.engine: Engine | None = None
        self.links: dict[str, Link] = {}
        self.revision = 0
        self.trouble: str | None = None
        self.is_closing = False
        self.lock = threading.RLock()
        self.step_changed = threading.Condition(self.lock)
        self._changed = threading.Condition(self.lock)
        self._unstored: Engine | None = None  # the engine whose last step could not be stored
        self._export = export
        self._clock = clock or Clock()
        self._version = code_version("fedload")
        with suppress(StorageError):  # `drive` tries again, and reports it.
            self.open_next_run()

    def drive(self) -> None:
        """Closes each step when it is due. It runs on a thread of its own, until `close` is called."""
        while not self.is_closing:
            try:
                self.tick()
            except StorageError as error:
                self.note_trouble(str(error))
            except Exception as error:  # Without this thread the server would look healthy, and do nothing.
                log.exception("a step could not be closed")
                self.note_trouble(f"The server met a {type(error).__name__}; see its log.")
                time.sleep(5)

    def tick(self) -> None:
        """Waits a moment for the open step to be due, and closes it if it is."""
        with self.lock:
            self.wait(self._is_plainly_due, _TICK_SECONDS)
            # A full disk may have made the last attempt to open a run fail.
            if not self.engine and not self.is_closing:
                self.open_next_run()
            if not (engine := self.engine):
                return
            # Clients must not miss deadlines because the disk refuses their results. But a step that was due
            # and could not be stored stays due.
            if self.trouble and self._unstored is not engine:
                engine.restart_deadlines()
            if self._unstored is engine or engine.is_due(self._gone(engine), self.offline):
                self._close_step(engine)

    def close_step(self) -> None:
        """Closes the open step now, whether it is due or not."""
        with self.lock:
            if self.engine:
                self._close_step(self.engine)

    def end(self, run: str, status: Literal["stopped", "canceled"], reason: str) -> None:
        with self.lock:
            self.store.end(run, status, reason)
            log.info("run %s is %s: %s", run, status, reason)
            if self.engine and self.engine.run.id == run:
                self.open_next_run()
            self.announce()

    def open_next_run(self) -> None:
        with self.lock:
            self._drop_engine()
            if run := self.store.start_next_run():
                engine = Engine(self.store.of(run), self._clock, self._export, self.user_files)
                engine.restart_deadlines()  # The stored deadlines were set before a stop or a restart.
                log.info("run %s is under way, with %d clients", run, len(engine.run.clients.rosters.active))
                self.links = engine.run.experiment.links.assign(engine.run.clients)
                self.engine = engine
                self.offline.clear()
                self._wake_clients()
                self.announce()

    def note_trouble(self, trouble: str | None) -> None:
        with self.lock:
            if trouble != self.trouble:
                log.info("%s", trouble or "the store can be written again")
                self.trouble = trouble
                self.announce()

    def announce(self) -> None:
        self.revision += 1
        self._changed.notify_all()

    def wait(self, done: Callable[[], bool], timeout: float) -> None:
        """Call this with the lock held. Waiting releases it."""
        self._changed.wait_for(lambda: self.is_closing or done(), timeout)

    def close(self) -> None:
        """Releases every request that waits, so that the server can stop at once."""
        with self.lock:
            self.is_closing = True
            self._drop_engine()
            for waker in self.wakers.values():
                waker.set()
            self._changed.notify_all()

    def misfit(self, client: str) -> str | None:
        """Why a client, as it has registered, cannot take part in the open run."""
        if not ((engine := self.engine) and (registration := self.registrations.get(client))):
            return None
        # A client reads its files again to describe them, so until then its registration may be out of date.
        row = engine.run.clients.get(client)
        if row and not engine.phase.rereads_data and row.data not in (None, registration.data):
            return "holds other readings than the run's"
        if registration.version != self._version:
            return "has another version of fedload than the server"
        return None

    def _close_step(self, engine: Engine) -> None:
        """Call this with the lock held once. It is released while the next step is computed."""
        unanswered = [row for row in engine.open_rows.values() if not engine.delay(row.client)]
        self._unstored = engine
        try:
            engine.close_step(self._gone(engine), while_computing=self._unlocked)
        finally:
            self._wake_clients()
        self._unstored = None
        if self.engine is not engine:  # The operator stopped the run meanwhile.
            return
        self.trouble = None
        self.offline |= {row.client for row in unanswered if engine.open_rows.get(row.client) != row}
        if engine.has_ended:
            self.open_next_run()
        self.announce()

    def _is_plainly_due(self) -> bool:
        """Whether the step is due. This runs after every result, so it skips the slow search in `_gone`."""
        return bool(self.engine and not self.trouble and self.engine.is_due())

    def _gone(self, engine: Engine) -> dict[str, str]:
        """The clients that cannot answer, each with the reason. The step does not wait for them."""
        roles = self.roles() if engine.open_rows else {}
        reasons = {
            client: self.misfit(client)
            if roles.get(client) == engine.run.clients[client].role
            else "is not enrolled"
            for client in engine.open_rows
        }
        return {client: reason for client, reason in reasons.items() if reason}

    def _drop_engine(self) -> None:
        if self.engine:
            self.engine.has_ended = True  # A step that the engine is still computing must not be committed.
            self.engine = None
            self._wake_clients()
            self.announce()

    def _wake_clients(self) -> None:
        """Wakes the requests that wait for a task, and those whose results are held back."""
        for client in self.engine.open_rows if self.engine else ():
            if waker := self.wakers.get(client):
                waker.set()
        self.step_changed.notify_all()

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()
