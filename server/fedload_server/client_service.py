"""What a client may ask of the server: a task, its downloads, and to take its result."""

import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fedload.experiment.links import Link
from fedload.federation.phases.base import Answer
from fedload.federation.publishing import way_to
from fedload.federation.run import check_answer
from fedload.protocol.results import Registration, Report
from fedload.protocol.tasks import Task, kind_of
from fedload.transport.traffic import Kind
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError, NotFoundError, StorageError
from fedload_server.step import OpenStep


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
                raise ConflictError("A newer request has this token. Is it on two devices?")
            del coordinator.wakers[client]
            return self._task_of(client)

    def download(self, client: str, kind: Kind, hash: str) -> bytes:
        with self._coordinator.lock:
            task = self._task_of(client)
            named = [(kind_of(blob), each) for blob, each in task.downloads().items()] if task else []
            if not task or (kind, hash) not in named:
                raise NotFoundError(f"This client's task names no such {kind}.")
            return self._coordinator.store.blob(task.run, hash)

    def download_coded(self, client: str, hash: str, held: str) -> bytes:
        with self._coordinator.lock:
            task, step = self._task_of(client), self._coordinator.step
            if not (task and step) or task.downloads().get("model") != hash:
                raise NotFoundError("This client's task names no such model.")
            return way_to(step.state.cluster(client), held, partial(self._coordinator.store.blob, task.run))

    def step_of(self, client: str, task: str) -> OpenStep:
        """Only if that task is open for the client."""
        with self._coordinator.lock:
            if not (step := self._coordinator.step) or self._coordinator.misfit(client):
                raise ConflictError("No run is under way for this client.")
            step.open_task(client, task)
            return step

    def accept(self, client: str, task: str, report: Report, update: bytes | None) -> None:
        """A result that is refused changes nothing, and its task stays open."""
        coordinator = self._coordinator
        check_answer(self.step_of(client, task).state, client, Answer(report.result, update))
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

    def account(self, client: str) -> Account | None:
        """None while no run is open for the client."""
        if not (step := self._coordinator.step) or client not in step.state.enrolled:
            return None
        return Account(step.state.id, step.state.round, client, step.links.get(client))

    def charge(self, account: Account, kind: Kind, up: int, down: int, seconds: float) -> None:
        with suppress(StorageError):  # the next result will say so
            self._coordinator.store.charge(
                account.run, account.round, account.client, kind, up, down, seconds
            )

    def _task_of(self, client: str) -> Task | None:
        step = self._coordinator.step
        return step.pending.get(client) if step and not self._coordinator.misfit(client) else None
