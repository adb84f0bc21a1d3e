"""The step of a run that is open for answers."""

import threading
import time
from collections.abc import Callable, Set
from dataclasses import dataclass, field

from fedload.federation.phases import phase_of
from fedload.federation.state import RunState
from fedload.protocol.tasks import Task
from fedload_server.refusals import ConflictError


@dataclass(eq=False)
class OpenStep:
    state: RunState
    clock: Callable[[], float]  # for the deadline
    answered: dict[str, bool] = field(default_factory=dict)  # whether with a result, and not a failure
    round_started: tuple[float, float] | None = (
        None  # by the wall and by `clock`, if an earlier step began it
    )

    def __post_init__(self) -> None:
        self.phase = phase_of(self.state)
        self.tasks = self.phase.tasks(self.state)
        self.pending = {name: task for name, task in self.tasks.items() if name not in self.answered}
        self.round_started = self.round_started or (time.monotonic(), self.clock())
        self.links = self.state.experiment.links.assign(self.state.enrolled)
        self.closed = threading.Event()
        self._quorum = self.phase.quorum(self.state, self.tasks)
        self._slow = set(self.phase.delayed(self.state))
        self.restart_deadline()

    def restart_deadline(self) -> None:
        self._deadline = self.clock() + self.state.experiment.training.deadline

    def round_seconds(self) -> tuple[float, float]:
        """By the wall, and by `clock`."""
        assert self.round_started
        return time.monotonic() - self.round_started[0], self.clock() - self.round_started[1]

    def delay(self, client: str) -> float:
        """For how long the experiment holds back this client's result."""
        return self.state.experiment.faults.delay if client in self._slow else 0

    def is_due(self, excused: Set[str], offline: Set[str]) -> bool:
        """Whether the step should close. Once it has its quorum, most phases wait for no offline client."""
        awaited = self.pending.keys() - excused
        can_do_without = not self.phase.waits_for_offline and sum(self.answered.values()) >= self._quorum
        return not awaited or self.clock() > self._deadline or (can_do_without and awaited <= offline)

    def open_task(self, client: str, id: str) -> Task:
        task = self.pending.get(client)
        if task is None or task.id != id or self.clock() > self._deadline:
            raise ConflictError("That task is not open for this client: it is late, answered or another's.")
        return task

    def mark_answered(self, client: str, has_result: bool) -> None:
        self.answered[client] = has_result
        del self.pending[client]

    def close(self) -> None:
        self.pending = {}
        self.closed.set()
