"""The engine drives one run: it issues tasks, takes results and closes steps.

It knows no transport and starts no thread. It keeps the run in a `RunStore`, and reads time from a `Clock`.
The server calls it as requests arrive, and a simulation calls it from a queue of events.
"""

import logging
import math
from collections import OrderedDict
from collections.abc import Callable, Collection, Container, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import MappingProxyType

from fedload.errors import FedloadError, StorageError
from fedload.federation.attachments import attachments
from fedload.federation.attendance import NoQuorumError
from fedload.federation.blobs import Blobs
from fedload.federation.clock import Clock
from fedload.federation.feeder_book import FeederBook
from fedload.federation.masking import notices_of
from fedload.federation.phases.base import AnyPhase, Closed, Tally
from fedload.federation.publishing import way_to
from fedload.federation.resources import Exporter, Resources
from fedload.federation.round_log import make_round_log, release_logs
from fedload.federation.state import BaseRun, Run
from fedload.federation.step import TaskRow, close_step
from fedload.federation.store import PAUSED, RunStore, Snapshot
from fedload.models.cache import CacheError
from fedload.protocol.envelope import Envelope
from fedload.protocol.results import Failure, InvalidResultError, TaskReport
from fedload.protocol.round_log import RoundLog
from fedload.protocol.tasks import Task, TaskHeader
from fedload.user_code import UserCodeError, UserFiles

log = logging.getLogger(__name__)

# A run can resume after these errors, since clients may return and a disk may be fixed, unlike a bad setting.
_TEMPORARY_ERRORS = (NoQuorumError, CacheError, StorageError)


class TaskNotOpenError(FedloadError):
    def __str__(self) -> str:
        return "That task is not open for this client: it is late, answered or another's."


class Engine:
    def __init__(
        self, store: RunStore, clock: Clock, export: Exporter, user_files: UserFiles = (), call_in: float = 0
    ) -> None:
        """Loads an unfinished run from the store, and continues it from its open step.

        `call_in` is how many seconds a client may take to hear of its task. Each deadline is that much later.
        """
        self._store, self._clock, self._export, self._user_files = store, clock, export, user_files
        self.has_ended = False  # Whoever stops the run from outside sets this too.
        self._is_closing = False
        # An OrderedDict finds its newest entry at once, however many have been deleted.
        self._open: OrderedDict[str, TaskRow] = OrderedDict()
        self._round_started = clock.wall(), clock.elapsed()
        run, phase, rows, last_task = store.load()
        if not phase:
            raise FedloadError("That run is complete.")
        # A paused task keeps its id, so that a client which has done it meanwhile need not do it again.
        self._task_seconds = run.experiment.training.deadline + call_in
        deadline = clock.now() + self._task_seconds
        resumed = [row._replace(deadline=deadline) for row in rows if row.deadline == PAUSED]
        issued = self._issue(run, phase, {row.client for row in rows}, last_task)
        if resumed or issued:
            store.add_tasks([*resumed, *issued])
        unchanged = [row for row in rows if row.deadline != PAUSED]
        self._open_step(run, phase, [*unchanged, *resumed, *issued], last_task + len(issued))

    @property
    def open_rows(self) -> Mapping[str, TaskRow]:
        """The unanswered tasks by client, the oldest first. There are none while a step closes."""
        return {} if self._is_closing or self.has_ended else self._open

    @property
    def task_count(self) -> int:
        return len(self._open) + len(self._answered)

    def has_answered(self, client: str) -> bool:
        return client in self._answered

    def step_seconds(self) -> float:
        """For how long the step has been open."""
        return self._clock.now() - self._step_started

    def seconds_left(self) -> float:
        """The time until the last deadline of an open task."""
        newest = next(reversed(self._open.values()), None)
        return max(newest.deadline - self._clock.now(), 0) if newest else 0

    def open_task(self, client: str, id: str) -> Task:
        row = self.open_rows.get(client)
        if not row or row.task.id != id or self._clock.now() >= row.deadline:
            raise TaskNotOpenError
        return row.task

    def delay(self, client: str) -> float:
        """For how many seconds the experiment delays this client's result."""
        return self.phase.delay(self.run, client)

    def download(self, client: str, hash: str, base: str | None = None) -> bytes:
        """A blob that the client's task names. With `base`, it is a model, encoded as patches to `base`."""
        if base and isinstance(self.run, Run):
            return way_to(hash, self.run.cluster(client), base, self._store.blob)
        return self._store.blob(hash)

    def envelope(self, client: str, task: Task) -> Envelope:
        return Envelope(task, attachments(self.run, client, task, self._store.blob))

    def accept(
        self, client: str, id: str, report: TaskReport, update: bytes | None, arrival: float | None = None
    ) -> None:
        """A result that is refused changes nothing, and its task stays open. A simulation gives `arrival`."""
        task, result = self.open_task(client, id), report.result
        has_failed = isinstance(result, Failure)
        if not (has_failed or isinstance(result, task.result_type)):
            raise InvalidResultError(f"A {task.kind} task does not take a {result.kind} result.")
        if (update is not None) != (task.takes_update and not has_failed):
            raise InvalidResultError("A train result comes with an update, and no other does.")
        try:
            if not has_failed:
                self.phase.check(self.run, client, result, update or b"")
        except FedloadError as error:
            raise InvalidResultError(str(error)) from None
        issued = self._open[client].deadline - self._task_seconds
        seconds = round((self._clock.now() if arrival is None else arrival) - issued, 6)
        row = self._open[client]._replace(result=result, seconds=seconds)
        self._store.add_result(self.run.round, row, report, update)
        del self._open[client]
        self._answered[client] = row
        self._results += not has_failed and self.phase.counts(task)

    def is_full(self) -> bool:
        """Whether the step must close before another result is accepted."""
        return self.phase.is_full(self._tally((), ()))

    def is_due(self, gone: Container[str] = (), offline: Container[str] = ()) -> bool:
        """Whether the step should close. `offline` holds the clients that missed their last deadline."""
        return self.phase.is_due(self._tally(gone, offline))

    def restart_deadlines(self) -> None:
        """Gives every open task its full time again, after the server itself has held the clients up."""
        deadline = self._clock.now() + self._task_seconds
        self._open = OrderedDict((name, row._replace(deadline=deadline)) for name, row in self._open.items())

    def close_step(
        self,
        gone: Mapping[str, str] = MappingProxyType({}),
        while_computing: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Closes the step with the results that have come, and then opens the next one or ends the run.

        `gone` says why some clients will never answer again. Building a plan takes seconds, so a server may
        release its lock inside the context `while_computing`.
        """
        store, feeders = self._store, FeederBook(self._store.feeder, self._store.feeder_names)
        seconds = {client: row.seconds for client, row in self._answered.items()}
        resources = Resources(
            Blobs(store.blob), store.update, self._export, self._user_files, feeders, seconds
        )
        kept = self._still_open(gone) if self.phase.closes_early else {}
        rows = [*self._answered.values(), *(row for client, row in self._open.items() if client not in kept)]
        self._is_closing = True
        try:
            with while_computing():
                closed = close_step(self.run, self.phase, rows, gone, resources)
        except Exception as error:
            if not self.has_ended:
                self._stop(error)
        else:
            if not self.has_ended:
                goes_on = type(closed.next_phase) is type(self.phase)
                self._commit(closed, kept if goes_on else {}, resources)
        finally:
            self._is_closing = False

    def _issue(self, run: BaseRun, phase: AnyPhase, busy: Container[str], last_task: int) -> list[TaskRow]:
        """Makes a task for each of the phase's participants that is not in `busy`."""
        deadline = self._clock.now() + self._task_seconds
        clients = (client for client in phase.participants(run) if client not in busy)
        rows = []
        for number, client in enumerate(clients, last_task + 1):
            header = TaskHeader(id=f"{run.id}-{number}", round=run.round, after=run.clients[client].accepted)
            rows.append(TaskRow(client, phase.task(run, client, header), deadline))
        return rows

    def _open_step(self, run: BaseRun, phase: AnyPhase, rows: Collection[TaskRow], last_task: int) -> None:
        self.run, self.phase, self._last_task = run, phase, last_task
        self._open = OrderedDict((row.client, row) for row in rows if row.result is None)
        self._answered = {row.client: row for row in rows if row.result is not None}
        self._step_started = self._clock.now()
        self._results = sum(
            not isinstance(row.result, Failure) and phase.counts(row.task) for row in self._answered.values()
        )
        self._quorum = phase.quorum(run, [row.client for row in rows if phase.counts(row.task)])

    def _tally(self, gone: Container[str], offline: Container[str]) -> Tally:
        return Tally(
            self._results, self._results >= self._quorum, self._awaits(gone), self._awaits(gone, offline)
        )

    def _awaits(self, *excused: Container[str]) -> bool:
        """Whether a client outside `excused` can still answer. The newest task has the latest deadline."""
        for client in reversed(self._open):
            if self.phase.counts(self._open[client].task) and not any(client in each for each in excused):
                return self._clock.now() < self._open[client].deadline
        return False

    def _still_open(self, gone: Container[str]) -> dict[str, TaskRow]:
        now = self._clock.now()
        return {
            client: row for client, row in self._open.items() if now < row.deadline and client not in gone
        }

    def _commit(self, closed: Closed, kept: Mapping[str, TaskRow], resources: Resources) -> None:
        before, (run, phase, round_end) = self.run, closed
        round_logs, now = list[RoundLog](), (self._clock.wall(), self._clock.elapsed())
        if round_end and isinstance(run, Run):
            seconds = now[0] - self._round_started[0], now[1] - self._round_started[1]
            costs = self._store.round_costs(before.round)
            newest = make_round_log(run, before.round, round_end, costs, *seconds, self._clock.simulated())
            run, round_logs = release_logs(run, newest, phase.holds_logs_from() if phase else math.inf)
        issued = self._issue(run, phase, kept, self._last_task) if phase else []
        rows, last_task = [*kept.values(), *issued], self._last_task + len(issued)
        feeders = resources.feeders.changed.values()
        self._store.commit(Snapshot(run, phase, rows, last_task), resources.blobs.added, feeders, round_logs)

        # Nothing in memory changes until the store has it, so a commit that fails can be tried again.
        run.clients.mark_committed()
        if run.round != before.round:
            self._round_started = now
        if isinstance(run, Run) and not isinstance(before, Run):
            for notice in notices_of(run):
                log.info("%s", notice)
        for round_log in round_logs:
            log.info("%s", round_log)
        if phase:
            self._open_step(run, phase, rows, last_task)
        else:
            if isinstance(run, Run):
                log.info("run %s is complete", run.id)
            self.run, self.has_ended = run, True

    def _stop(self, error: Exception) -> None:
        if isinstance(error, UserCodeError):
            log.info("%s", error.traceback.text)
        elif not isinstance(error, FedloadError):
            log.error("run %s could not advance", self.run.id, exc_info=error)
        is_lasting = isinstance(error, FedloadError) and not isinstance(error, _TEMPORARY_ERRORS)
        # The results are kept only after a missed quorum. Otherwise one of them may have caused the error.
        traceback = error.traceback if isinstance(error, UserCodeError) else None
        self._store.stop(
            str(error),
            can_resume=not is_lasting,
            keep_results=isinstance(error, NoQuorumError),
            traceback=traceback,
        )
        log.info("run %s is stopped: %s", self.run.id, error)
        self.has_ended = True
