"""What a client may ask of the server: a task, its downloads, and to take its result."""

import threading
from contextlib import suppress

from fedload.federation.vetting import vet
from fedload.wire.reports import Registration, Report
from fedload.wire.tasks import Task, kind_of
from fedload.wire.traffic import Kind
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError, NotFoundError, StorageError
from fedload_server.step import OpenStep


class ClientDesk:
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
        """A client holds one thread at most: its newer request releases the older."""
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
                return None
            del coordinator.wakers[client]
            return self._task_of(client)

    def download(self, client: str, kind: Kind, hash: str) -> bytes:
        with self._coordinator.lock:
            task = self._task_of(client)
            named = [(kind_of(blob), each) for blob, each in task.downloads().items()] if task else []
            if not task or (kind, hash) not in named:
                raise NotFoundError(f"This client's task names no such {kind}.")
            return self._coordinator.store.blob(task.run, hash)

    def step_of(self, client: str, task: str) -> OpenStep:
        """Only if that task is open for the client."""
        with self._coordinator.lock:
            if not (step := self._coordinator.step) or self._coordinator.holds_other_readings(client):
                raise ConflictError("No run is under way for this client.")
            step.open_task(client, task)
            return step

    def accept(self, client: str, task: str, report: Report, update: bytes | None) -> None:
        """A result that is refused changes nothing, and its task stays open."""
        coordinator = self._coordinator
        vet(self.step_of(client, task).state, client, report.result, update)
        with coordinator.lock:
            step = self.step_of(client, task)
            try:
                coordinator.store.add_answer(step.state, client, report, update)
            except StorageError as error:
                coordinator.note_trouble(str(error))
                raise
            coordinator.note_trouble(None)
            step.mark_answered(client, report.result.kind != "failure")
            coordinator.announce()

    def account(self, client: str) -> tuple[str, int] | None:
        """The run and the round that the client's bytes now belong to, if any."""
        step = self._coordinator.step
        return (step.state.id, step.state.round) if step and client in step.state.enrolled else None

    def charge(self, account: tuple[str, int], client: str, kind: Kind, up: int, down: int) -> None:
        with suppress(StorageError):  # the next result will say so
            self._coordinator.store.charge(*account, client, kind, up, down)

    def _task_of(self, client: str) -> Task | None:
        step = self._coordinator.step
        return (
            step.pending.get(client) if step and not self._coordinator.holds_other_readings(client) else None
        )
