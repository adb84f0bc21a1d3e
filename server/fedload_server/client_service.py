"""What a client may ask of the server: to get a task, download its files, and hand in its result."""

import threading
from contextlib import suppress
from typing import NamedTuple

from fedload.errors import StorageError
from fedload.experiment.links import Link
from fedload.federation.engine import Engine
from fedload.federation.state import Run
from fedload.protocol.message import Kind
from fedload.protocol.results import Failure, Registration, TaskReport
from fedload.protocol.tasks import Task, kind_of
from fedload.updates.pipeline import most_update_bytes
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError, NotFoundError


class Account(NamedTuple):
    """Whom bytes are charged to, and the link that they cross."""

    run: str
    round: int
    client: str
    link: Link | None


class ClientService:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator

    def register(self, client: str, registration: Registration) -> None:
        with self._coordinator.lock:
            self._coordinator.registrations[client] = registration
            self._coordinator.offline.discard(client)
            self._coordinator.announce()

    def require_registration(self, client: str) -> None:
        with self._coordinator.lock:
            self._coordinator.offline.discard(client)
            if client not in self._coordinator.registrations:
                raise ConflictError("Register first.")

    def next_task(self, client: str, timeout: float) -> Task | None:
        """Waits for a task. A newer request ends the older one, so a client holds only one thread."""
        coordinator, waker = self._coordinator, threading.Event()
        with coordinator.lock:
            if older := coordinator.wakers.pop(client, None):
                older.set()
            if (task := self._task_of(client)) or not timeout or coordinator.is_closing:
                return task
            coordinator.wakers[client] = waker
        waker.wait(timeout)
        with coordinator.lock:
            if coordinator.wakers.get(client) is not waker:
                raise ConflictError("A newer request has this token. Is it on two devices?")
            del coordinator.wakers[client]
            return self._task_of(client)

    def download(self, client: str, kind: Kind, hash: str, base: str | None = None) -> bytes:
        with self._coordinator.lock:
            task = self._task_of(client)
            named = [(kind_of(blob), each) for blob, each in task.downloads().items()] if task else []
            if (kind, hash) not in named:
                raise NotFoundError(f"This client's task names no such {kind}.")
            return self._engine_for(client).download(client, hash, base)

    def open_task(self, client: str, id: str) -> Task:
        with self._coordinator.lock:
            return self._engine_for(client).open_task(client, id)

    def most_update_bytes(self) -> int:
        run = engine.run if (engine := self._coordinator.engine) else None
        return most_update_bytes(run.setup.size, run.setup.extra_values) if isinstance(run, Run) else 0

    def accept(self, client: str, task: Task, report: TaskReport, update: bytes | None) -> None:
        coordinator = self._coordinator

        def has_closed() -> bool:
            return self._task_of(client) is not task

        with coordinator.lock:
            if not isinstance(report.result, Failure) and (delay := self._engine_for(client).delay(client)):
                coordinator.step_changed.wait_for(has_closed, delay)
            try:
                self._engine_for(client).accept(client, task.id, report, update)
            except StorageError as error:
                coordinator.note_trouble(str(error))
                raise
            coordinator.note_trouble(None)
            coordinator.announce()

    def account(self, client: str) -> Account | None:
        """The account to charge the client's bytes to, or None while no run is open for the client."""
        if not (engine := self._coordinator.engine) or client not in engine.run.clients:
            return None
        return Account(engine.run.id, engine.run.round, client, self._coordinator.links.get(client))

    def charge(self, account: Account, kind: Kind, up: int, down: int, seconds: float) -> None:
        with suppress(StorageError):  # The error is reported when the next result is stored.
            self._coordinator.store.of(account.run).charge(
                account.round, account.client, kind, up, down, seconds
            )

    def _engine_for(self, client: str) -> Engine:
        if not (engine := self._coordinator.engine) or self._coordinator.misfit(client):
            raise ConflictError("No run is under way for this client.")
        return engine

    def _task_of(self, client: str) -> Task | None:
        engine = self._coordinator.engine
        row = engine.open_rows.get(client) if engine and not self._coordinator.misfit(client) else None
        return row.task if row else None
