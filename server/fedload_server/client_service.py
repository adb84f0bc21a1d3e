"""What a client may ask of the server: to get a task, download its files, and hand in its result."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from fedload.errors import StorageError
from fedload.experiment.links import Link
from fedload.federation.engine import Engine
from fedload.federation.state import Run
from fedload.protocol.envelope import Envelope
from fedload.protocol.message import Kind
from fedload.protocol.results import Failure, Registration, TaskReport
from fedload.protocol.tasks import Task, kind_of
from fedload.updates.pipeline import most_update_bytes
from fedload_server.call_ins import MAX_WAITING, busy_period, seconds_to_next_call
from fedload_server.coordinator import Coordinator
from fedload_server.lane import Lane
from fedload_server.presence import Contact
from fedload_server.refusals import ConflictError, NotFoundError

_FULL_SECONDS = 30  # how long a result waits for room in a full buffer, before its client must send it again


class Account(NamedTuple):
    """Whom bytes are charged to, and the link that they cross."""

    run: str
    round: int
    client: str
    link: Link | None


class ClientService:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._serving: dict[str, Lane] = {}  # the lane of the task that each client was last given

    def note_request(self, client: str, has_hung_up: Callable[[bool], bool], is_kept_alive: bool) -> None:
        self._coordinator.contacts[client] = Contact(has_hung_up, is_kept_alive, time.monotonic())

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

    def next_task(self, client: str, timeout: float) -> Task | Envelope | None:
        """Waits for a task. A newer request ends the older one, so a client holds only one thread."""
        coordinator, waker = self._coordinator, threading.Event()
        with coordinator.lock:
            if older := coordinator.wakers.pop(client, None):
                older.set()
            if len(coordinator.wakers) >= MAX_WAITING and not coordinator.call_in:
                coordinator.update_call_in()  # More clients have been enrolled, so from now on they call in.
            if (
                (task := self._hand_out(client))
                or not timeout
                or coordinator.is_closing
                or coordinator.call_in
            ):
                return task
            coordinator.wakers[client] = waker
        waker.wait(timeout)
        with coordinator.lock:
            if coordinator.wakers.get(client) is not waker:
                raise ConflictError("A newer request has this token. Is it on two devices?")
            del coordinator.wakers[client]
            return self._hand_out(client)

    def next_call(self, client: str) -> int:
        """In how many seconds a client with no task should ask again, or 0 if it may wait for one."""
        coordinator = self._coordinator
        with coordinator.lock:
            if not (interval := coordinator.call_in):
                return 0
            periods = (
                busy_period(lane.engine, client, interval) for lane in coordinator.lanes if lane.engine
            )
            return seconds_to_next_call(client, min(periods, default=interval), coordinator.clock.calendar())

    def download(self, client: str, kind: Kind, hash: str, base: str | None = None) -> bytes:
        with self._coordinator.lock:
            for _, engine, task in self._open_tasks(client):
                if (kind, hash) in [(kind_of(blob), each) for blob, each in task.downloads().items()]:
                    return engine.download(client, hash, base)
            raise NotFoundError(f"This client's task names no such {kind}.")

    def open_task(self, client: str, id: str) -> Task:
        with self._coordinator.lock:
            return self._engine_for(client, id).open_task(client, id)

    def most_update_bytes(self) -> int:
        run = engine.run if (engine := self._coordinator.engine) else None
        return most_update_bytes(run.setup.size, run.setup.extra_values) if isinstance(run, Run) else 0

    def accept(self, client: str, task: Task, report: TaskReport, update: bytes | None) -> None:
        coordinator = self._coordinator

        def has_closed() -> bool:
            return all(each is not task for *_, each in self._open_tasks(client))

        with coordinator.lock:
            if not isinstance(report.result, Failure) and (
                delay := self._engine_for(client, task.id).delay(client)
            ):
                coordinator.step_changed.wait_for(has_closed, delay)
            engine = self._engine_for(client, task.id)
            if not coordinator.step_changed.wait_for(
                lambda: engine.has_ended or not engine.is_full(), _FULL_SECONDS
            ):
                raise StorageError(coordinator.trouble or "The server cannot close its step.")
            try:
                self._engine_for(client, task.id).accept(client, task.id, report, update)
            except StorageError as error:
                coordinator.note_trouble(str(error))
                raise
            coordinator.note_trouble(None)
            coordinator.announce()

    def account(self, client: str) -> Account | None:
        """The account to charge the client's bytes to, or None while no run is open for the client."""
        for lane in self._serving.get(client), *reversed(self._coordinator.lanes):
            if lane and (engine := lane.engine) and client in engine.run.clients:
                return Account(engine.run.id, engine.run.round, client, lane.links.get(client))
        return None

    def charge(self, account: Account, kind: Kind, up: int, down: int, seconds: float) -> None:
        with suppress(StorageError):  # The error is reported when the next result is stored.
            self._coordinator.store.of(account.run).charge(
                account.round, account.client, kind, up, down, seconds
            )

    def _engine_for(self, client: str, task: str) -> Engine:
        job = self._coordinator.jobs.engine
        engine = job if job and task.startswith(job.run.id) else self._coordinator.engine
        if not engine or self._coordinator.misfit(engine, client):
            raise ConflictError("No run is under way for this client.")
        return engine

    def _open_tasks(self, client: str) -> Iterator[tuple[Lane, Engine, Task]]:
        for lane in self._coordinator.lanes:
            engine = lane.engine
            if (
                engine
                and (row := engine.open_rows.get(client))
                and not self._coordinator.misfit(engine, client)
            ):
                yield lane, engine, row.task

    def _hand_out(self, client: str) -> Task | Envelope | None:
        for lane, engine, task in self._open_tasks(client):
            if lane is self._coordinator.runs and self._coordinator.is_summing_feeders():
                return None
            self._serving[client] = lane
            return engine.envelope(client, task) if self._coordinator.registrations[client].packed else task
        return None
