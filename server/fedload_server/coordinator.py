"""Runs the engines in real time on a threaded server, and gives them the queued runs one after another.

There are two lanes, so that a schedule's daily job never waits behind a training. The client and operator
services use an engine only while they hold the coordinator's lock.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Literal

from fedload.errors import StorageError
from fedload.federation.clock import Clock
from fedload.federation.engine import Engine
from fedload.federation.phases.forecast import ForecastPhase
from fedload.federation.resources import Exporter
from fedload.hashing import code_version
from fedload.protocol.results import Registration
from fedload_server.admission import Admission
from fedload_server.call_ins import MAX_WAITING, call_in_interval
from fedload_server.database import Database
from fedload_server.lane import Lane
from fedload_server.presence import Contact
from fedload_server.scheduler import Scheduler
from fedload_server.store import Store
from fedload_server.tokens import enrolled_roles

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_SEARCH_SECONDS = 2


class Coordinator:
    def __init__(
        self,
        database: Database,
        export: Exporter,
        admission: Admission | None = None,
        clock: Clock | None = None,
        call_in: int = 0,
    ) -> None:
        self.roles = partial(enrolled_roles, database)
        self._chosen_call_in = call_in
        self.database = database
        self.store = Store(database)
        self.update_call_in()
        self.admission, self.clock = admission or Admission(), clock or Clock()
        self.scheduler = Scheduler(database, lambda _: self.roles(), self.admission)
        self.registrations: dict[str, Registration] = {}
        self.offline: set[str] = set()  # the clients that missed a deadline, and have been silent since
        self.contacts: dict[str, Contact] = {}
        self.wakers: dict[str, threading.Event] = {}  # one for each client that waits for a task
        self.jobs, self.runs = self.lanes = (
            Lane("forecast"),
            Lane("run"),
        )  # A client gets their tasks in this order.
        self.revision = 0
        self.trouble: str | None = None
        self.is_closing = False
        self.lock = threading.RLock()
        self.step_changed = threading.Condition(self.lock)
        self._changed = threading.Condition(self.lock)
        self._export = export
        self._version = code_version("fedload")
        self._advanced = -_TICK_SECONDS
        with suppress(StorageError):  # `drive` tries again, and reports it.
            self.open_next_runs()

    @property
    def engine(self) -> Engine | None:
        """The engine of the run under way, as opposed to that of a daily job."""
        return self.runs.engine

    def update_call_in(self) -> None:
        """Clients may be enrolled at any time, and their number decides whether they call in."""
        self.call_in = call_in_interval(self._chosen_call_in, len(self.roles()))

    def drive(self, lane: Lane) -> None:
        """Closes each step when it is due. It runs on a thread for each lane, until `close` is called."""
        while not self.is_closing:
            try:
                self.tick(lane)
            except StorageError as error:
                self.note_trouble(str(error))
                time.sleep(_TICK_SECONDS)
            except Exception as error:  # Without this thread the server would look healthy, and do nothing.
                log.exception("a step could not be closed")
                self.note_trouble(f"The server met a {type(error).__name__}; see its log.")
                time.sleep(5)

    def tick(self, lane: Lane | None = None) -> None:
        """Waits a moment for the lane's open step to be due, and closes it if it is."""
        lane = lane or self.runs
        with self.lock:
            self.wait(partial(self._is_plainly_due, lane), _TICK_SECONDS)
            if self.is_closing:
                return
            if lane is self.jobs and time.monotonic() >= self._advanced + _TICK_SECONDS:
                self._advance_schedule()
            # A full disk may have made the last attempt to open a run fail.
            if not lane.engine:
                self._open_next(lane)
            if not (engine := lane.engine):
                return
            # Clients must not miss deadlines because the disk refuses their results. But a step that was due
            # and could not be stored stays due.
            is_held_up = self.trouble or (lane is self.runs and self.is_summing_feeders())
            if is_held_up and lane.unstored is not engine:
                engine.restart_deadlines()
            if lane.unstored is engine or engine.is_due() or self._is_due_without_the_absent(lane, engine):
                self._close_step(lane, engine)

    def is_summing_feeders(self) -> bool:
        """The run's tasks are held back meanwhile, so that no device is busy training between two trips."""
        return bool(self.jobs.engine and not isinstance(self.jobs.engine.phase, ForecastPhase))

    def close_step(self) -> None:
        """Closes the run's open step now, whether it is due or not."""
        with self.lock:
            if self.engine:
                self._close_step(self.runs, self.engine)

    def end(self, run: str, status: Literal["stopped", "canceled"], reason: str) -> None:
        with self.lock:
            self.store.end(run, status, reason)
            log.info("run %s is %s: %s", run, status, reason)
            self.open_next_runs()

    def open_next_runs(self) -> None:
        """Call this after a change to the queue. It drops an engine whose run was ended from outside."""
        with self.lock:
            for lane in () if self.is_closing else self.lanes:
                if not (lane.engine and self.store.is_running(lane.engine.run.id)):
                    self._open_next(lane)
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
            for lane in self.lanes:
                self._drop_engine(lane)
            for waker in self.wakers.values():
                waker.set()
            self._changed.notify_all()

    def misfit(self, engine: Engine, client: str) -> str | None:
        """Why a client, as it has registered, cannot take part in the engine's run."""
        if not (registration := self.registrations.get(client)):
            return None
        # A client reads its files again to describe them, so until then its registration may be out of date.
        row = engine.run.clients.get(client)
        has_its_readings = engine.phase.rereads_data or engine.run.id in (registration.snapshots or ())
        if row and not has_its_readings and row.data not in (None, registration.data):
            return "holds other readings than the run's"
        if registration.version != self._version:
            return "has another version of fedload than the server"
        return None

    def _advance_schedule(self) -> None:
        self._advanced = time.monotonic()
        if self.scheduler.advance(self.clock.calendar()):
            self.open_next_runs()

    def _open_next(self, lane: Lane) -> None:
        self._drop_engine(lane)
        if run := self.store.start_next_run(lane.kind):
            self.update_call_in()
            engine = Engine(
                self.store.of(run), self.clock, self._export, self.admission.user_files, self.call_in
            )
            engine.restart_deadlines()  # The stored deadlines were set before a stop or a restart.
            lane.engine, lane.links = engine, engine.run.experiment.links.assign(engine.run.clients)
            if lane is self.runs:
                log.info("run %s is under way, with %d clients", run, len(engine.run.clients.rosters.active))
                self.offline.clear()
            self._wake_clients(lane)
            self.announce()

    def _close_step(self, lane: Lane, engine: Engine) -> None:
        """Call this with the lock held once. It is released while the next step is computed."""
        now, is_early = self.clock.now(), engine.phase.closes_early
        unanswered = [
            row
            for row in engine.open_rows.values()
            if not (engine.delay(row.client) or (is_early and now < row.deadline))
        ]
        lane.unstored = engine
        try:
            # Clients are still at work when a step closes early, and the lock makes their requests wait.
            engine.close_step(
                self._gone(engine), nullcontext if engine.phase.closes_early else self._unlocked
            )
        finally:
            self._wake_clients(lane)
        lane.unstored = None
        if lane.engine is not engine:  # The operator stopped the run meanwhile.
            return
        self.trouble = None
        self.offline |= (
            late := {row.client for row in unanswered if engine.open_rows.get(row.client) != row}
        )
        for client in late & self.contacts.keys():
            self.contacts[client].is_overdue = True
        if engine.has_ended:
            self._open_next(lane)
        self.announce()

    def _is_plainly_due(self, lane: Lane) -> bool:
        """Whether the step is due. This runs after every result, so it skips the slow search in `_gone`."""
        return bool(lane.engine and not self.trouble and lane.engine.is_due())

    def _is_due_without_the_absent(self, lane: Lane, engine: Engine) -> bool:
        """The search reads every token, so a large fleet has it less often than at each tick."""
        if (now := time.monotonic()) < lane.next_search:
            return False
        gone = self._gone(engine)
        if len(engine.run.clients) > MAX_WAITING:
            lane.next_search = now + _SEARCH_SECONDS
        return engine.is_due(gone, self.offline)

    def _gone(self, engine: Engine) -> dict[str, str]:
        """The clients that cannot answer, each with the reason. The step does not wait for them."""
        roles = self.roles() if engine.open_rows else {}
        reasons = {
            client: self.misfit(engine, client)
            if roles.get(client) == engine.run.clients[client].role
            else "is not enrolled"
            for client in engine.open_rows
        }
        return {client: reason for client, reason in reasons.items() if reason}

    def _drop_engine(self, lane: Lane) -> None:
        if lane.engine:
            lane.engine.has_ended = True  # A step that the engine is still computing must not be committed.
            lane.engine = None
            self._wake_clients(self.runs)
            self.announce()

    def _wake_clients(self, lane: Lane) -> None:
        """Wakes the requests that wait for a task, and those whose results are held back."""
        for client in lane.engine.open_rows if lane.engine else ():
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
