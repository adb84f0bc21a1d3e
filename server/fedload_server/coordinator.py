"""Drives runs one after another: opens each step, closes it when it is due, and commits what follows.

It knows nothing of HTTP. The client and operator services work on its open step, under its lock. The server
calls them from many threads, and the `sim` back end from one.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from fedload.errors import FedloadError
from fedload.federation.attendance import NoQuorumError
from fedload.federation.phases.base import Exporter
from fedload.federation.run import Tools, advance
from fedload.hashing import code_version
from fedload.models.cache import CacheError
from fedload.protocol.results import Registration
from fedload.user_code import UserFiles
from fedload_server.database import Database
from fedload_server.refusals import StorageError
from fedload_server.round_log import make_round_log
from fedload_server.step import OpenStep
from fedload_server.store import Store
from fedload_server.tokens import enrolled_roles

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_PASSING_ERRORS = (NoQuorumError, CacheError, StorageError)


class Coordinator:
    def __init__(
        self,
        database: Database,
        export: Exporter,
        user_files: UserFiles = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.roles = partial(enrolled_roles, database)
        self.database = database
        self.store = Store(database)
        self.user_files = user_files
        self.registrations: dict[str, Registration] = {}
        self.offline: set[str] = set()  # missed a deadline, and not heard from since
        self.wakers: dict[str, threading.Event] = {}  # of the clients that wait for a task
        self.step: OpenStep | None = None
        self.revision = 0
        self.trouble: str | None = None
        self.is_closing = False
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._export = export
        self._clock = clock
        self._version = code_version("fedload")
        self.open_next_run()

    def drive(self) -> None:
        """Until `close`, on a thread of its own."""
        while not self.is_closing:
            try:
                with self.lock:
                    self.wait(
                        lambda: bool(self.step and not self.step.pending and not self.trouble), _TICK_SECONDS
                    )
                    if not self.step or self.step.closed.is_set():  # the last try could not be stored
                        self.open_next_run()
                    if self.step and self.trouble:  # no client is late for want of the server's disk
                        self.step.restart_deadline()
                    is_due = self.step and self.step.is_due(set(self._gone(self.step)), self.offline)
                if is_due and not self.is_closing:
                    self.close_step()
            except StorageError as error:
                self.note_trouble(str(error))
            except Exception as error:  # without this thread the server would look healthy, and do nothing
                log.exception("a step could not be closed")
                self.note_trouble(f"The server met a {type(error).__name__}; see its log.")
                time.sleep(5)

    def close_step(self) -> None:
        """With the answers that have come. Any that comes later is refused."""
        with self.lock:
            if not (step := self.step):
                return
            gone = self._gone(step)
            step.close()
        state, run = step.state, step.state.id
        try:
            # Outside the lock: building a plan takes seconds, and the API must keep answering.
            answers = self.store.answers(run)
            tools = Tools(partial(self.store.blob, run), self._export, self.user_files)
            transition = advance(state, answers, tools, gone)
        except Exception as error:
            if not isinstance(error, FedloadError):
                log.exception("run %s could not advance", run)
            with self.lock:
                if self.step is step:
                    if not isinstance(error, NoQuorumError):  # one of them may be the cause
                        self.store.forget_answers(run)
                    # Absent clients may return, and a disk may be mended. A bad rule or setting stays bad.
                    is_lasting = isinstance(error, FedloadError) and not isinstance(error, _PASSING_ERRORS)
                    self.end(run, "stopped", str(error), can_resume=not is_lasting)
            return
        with self.lock:
            if self.step is not step:  # stopped meanwhile
                return
            self.offline |= {
                client for client in step.tasks if client not in answers and not step.delay(client)
            }
            round_log = None
            if closed := transition.closed_round:
                round_log = make_round_log(step, closed, self.store.round_costs(run, state.round))
            self.store.commit(transition, round_log)
            self.trouble = None
            for notice in transition.state.ignored[len(state.ignored) :]:
                log.info("%s", notice)
            if round_log:
                log.info("%s", round_log)
            if transition.state.is_done:
                log.info("run %s is complete", run)
                self.open_next_run()
            elif transition.state.round == state.round:
                self._open(OpenStep(transition.state, self._clock, round_started=step.round_started))
            else:
                self._open(OpenStep(transition.state, self._clock))

    def end(
        self, run: str, status: Literal["stopped", "canceled"], reason: str, *, can_resume: bool = True
    ) -> None:
        with self.lock:
            self.store.end(run, status, reason, can_resume)
            log.info("run %s is %s: %s", run, status, reason)
            if self.step and self.step.state.id == run:
                self.open_next_run()
            self.announce()

    def open_next_run(self) -> None:
        with self.lock:
            state = self.store.start_next_run()
            if state and not (self.step and self.step.state.id == state.id):
                log.info("run %s is under way, with %d clients", state.id, len(state.roles))
                self.offline.clear()
            if state or self.step:
                self._open(OpenStep(state, self._clock, self.store.answered(state.id)) if state else None)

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
        """Release every request that waits, so that the server can stop at once."""
        with self.lock:
            self.is_closing = True
            if self.step:
                self.step.close()
            for waker in self.wakers.values():
                waker.set()
            self._changed.notify_all()

    def misfit(self, client: str) -> str | None:
        """Why a client, as it has registered, cannot take part in the open run."""
        if not (self.step and (registration := self.registrations.get(client))):
            return None
        state = self.step.state
        # A client reads its files again to describe them, so until then its registration may be out of date.
        if (
            not self.step.phase.rereads_data
            and state.data.get(client, registration.data) != registration.data
        ):
            return "holds other readings than the run's"
        if registration.version != self._version:
            return "has another version of fedload than the server"
        return None

    def _gone(self, step: OpenStep) -> dict[str, str]:
        """The clients that cannot answer, and that nobody need wait for."""
        roles = self.roles() if step.pending else {}
        reasons = {
            client: self.misfit(client)
            if roles.get(client) == step.state.enrolled[client]
            else "is not enrolled"
            for client in step.pending
        }
        return {client: reason for client, reason in reasons.items() if reason}

    def _open(self, step: OpenStep | None) -> None:
        if self.step:
            self.step.close()
        self.step = step
        for client in step.pending if step else ():
            if waker := self.wakers.get(client):
                waker.set()
        self.announce()
