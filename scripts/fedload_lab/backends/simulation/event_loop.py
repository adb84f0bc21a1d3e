"""Drives the engine from a queue of events in virtual time, while workers do the clients' tasks."""

import heapq
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from fedload.client.outcome import Outcome
from fedload.federation.engine import Engine
from fedload.federation.state import BaseRun, Run
from fedload.federation.step import TaskRow
from fedload.protocol.tasks import ModelTask
from fedload_lab.backends.simulation.clients import StartTasks
from fedload_lab.backends.simulation.clock import VirtualClock
from fedload_lab.backends.simulation.network import SimulatedNetwork
from fedload_lab.backends.simulation.worker import Assignment
from fedload_server.run_store import SqlRunStore

EventKind: TypeAlias = Literal["downloaded", "arrived", "timed out"]

BATCH_SECONDS = 0.1  # Events share one transaction for this long. After a kill, the last batch is done again.


@dataclass(order=True)
class Event:
    """An open task has one event: the next thing that happens to it."""

    time: float
    number: int  # The task's number breaks ties, so that the order never depends on the workers.
    kind: EventKind = field(compare=False)
    row: TaskRow = field(compare=False)
    work: Future[Outcome] | None = field(compare=False, default=None)


def computing_seconds(run: BaseRun, row: TaskRow) -> float:
    """The model of computing time. A forecast costs a third of training on a sample, and the rest is free."""
    survey, experiment = run.clients[row.client].survey, run.experiment
    if not (isinstance(run, Run) and isinstance(row.task, ModelTask)):
        return 0
    # A client outside the run's sample has no survey, and is taken to have no gaps.
    train, validation = (
        (survey.train, survey.validation) if survey else (run.setup.layout.max_samples("train"), 0)
    )
    work = {"train": train * experiment.training.epochs, "evaluate": validation / 3}
    return work.get(row.task.activity, 0) / experiment.links.samples_per_second


class EventLoop:
    def __init__(
        self, engine: Engine, store: SqlRunStore, clock: VirtualClock, start_tasks: StartTasks
    ) -> None:
        self._engine, self._database, self._clock = engine, store.database, clock
        self._network = SimulatedNetwork(engine, store)
        self._start_tasks = start_tasks
        self._events: list[Event] = []

    def run(self) -> Iterator[None]:
        """Runs until the run ends. Yields after each transaction, so the caller can report progress."""
        engine = self._engine
        while not engine.has_ended:
            self._send_new_tasks()
            while not engine.is_due():
                self._handle_batch()
                yield
            self._clock.end_step()
            engine.close_step()
            self._forget_closed_tasks()
            yield

    def _send_new_tasks(self) -> None:
        under_way = {event.number for event in self._events}
        in_time, assignments = [], []
        with self._database.transaction():
            for row in self._engine.open_rows.values():
                if row.task.number in under_way:
                    continue
                line = self._network.send_task(row, self._clock.now())
                if line.busy < row.deadline:
                    role = self._engine.run.clients[row.client].role
                    in_time.append((row, line.busy))
                    assignments.append(Assignment(row.client, role, row.task, self._network.downloads(row)))
                else:
                    self._schedule(row.deadline, "timed out", row)
            for (row, downloaded), work in zip(in_time, self._start_tasks(assignments), strict=True):
                self._schedule(downloaded, "downloaded", row, work)

    def _handle_batch(self) -> None:
        batch_ends = time.monotonic() + BATCH_SECONDS
        with self._database.transaction():
            while not self._engine.is_due():
                self._handle(heapq.heappop(self._events))
                if time.monotonic() >= batch_ends:
                    break
            self._clock.save()

    def _handle(self, event: Event) -> None:
        row, line = event.row, self._network.lines[event.row.client]
        if event.kind != "downloaded":
            self._clock.advance_to(event.time)
        if not event.work:
            return
        outcome = event.work.result()
        if not line.reported:  # Otherwise the result is on its way already.
            self._network.send_result(row.client, outcome)
        arrival, modeled = (
            line.busy + self._engine.delay(row.client),
            computing_seconds(self._engine.run, row),
        )
        if self._engine.phase.closes_early:  # The model of computing time then decides the order.
            arrival, modeled = arrival + modeled, 0
        if arrival >= row.deadline:
            self._schedule(row.deadline, "timed out", row)
        elif event.kind == "downloaded" and self._engine.phase.closes_early:
            self._schedule(arrival, "arrived", row, event.work)
        else:
            # Unless a step can close early, the order of arrival decides nothing. Storing each result at
            # once keeps it from being lost in a kill.
            self._clock.note_arrival(
                arrival, outcome.seconds * (not self._engine.phase.closes_early), modeled
            )
            outcome.deliver(lambda sent: self._accept(row, sent, arrival + modeled, is_first=sent is outcome))

    def _accept(self, row: TaskRow, outcome: Outcome, arrival: float, is_first: bool) -> None:
        counts = self._network.lines[row.client].reported if is_first else None
        report = outcome.report(counts or self._network.send_result(row.client, outcome))
        self._engine.accept(row.client, row.task.id, report, outcome.update, arrival)

    def _forget_closed_tasks(self) -> None:
        """Waits for the workers of closed tasks, so that a client never works on two tasks at once."""
        still_open = {row.task.number for row in self._engine.open_rows.values()}
        wait([event.work for event in self._events if event.work and event.number not in still_open])
        self._events = [event for event in self._events if event.number in still_open]
        heapq.heapify(self._events)

    def _schedule(
        self, time: float, kind: EventKind, row: TaskRow, work: Future[Outcome] | None = None
    ) -> None:
        heapq.heappush(self._events, Event(time, row.task.number, kind, row, work))
