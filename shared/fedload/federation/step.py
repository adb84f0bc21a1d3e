"""Closing a step: computing the next state and phase from the tasks' results. Nothing is stored here."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from fedload.federation.attendance import absences, require_a_fleet, require_quorum
from fedload.federation.phases import following
from fedload.federation.phases.base import AnyPhase, Closed
from fedload.federation.resources import Resources
from fedload.federation.state import BaseRun, Run
from fedload.protocol.results import Result
from fedload.protocol.tasks import Task


class TaskRow(NamedTuple):
    """One client's task. The task itself holds the row's id, and names the model that it starts from."""

    client: str
    task: Task
    deadline: float  # by the engine's clock
    result: Result | None = None  # None while the task is open
    seconds: float = 0  # from the task's issue to the result's arrival


def close_step(
    run: BaseRun, phase: AnyPhase, rows: Collection[TaskRow], gone: Mapping[str, str], resources: Resources
) -> Closed:
    """`gone` says why some clients will never answer again. A FedloadError stops the run.

    The result has no next phase only if the run is complete.
    """
    # Client order, and not the order of arrival, decides the order of every sum.
    asked = sorted((row for row in rows if row.client not in gone), key=lambda row: row.client)
    results = {row.client: row.result for row in asked}
    if gone:
        require_a_fleet(run := run.leaving_out(gone))
    counted = {row.client: row.result for row in asked if phase.counts(row.task)}
    require_quorum(phase.title(run), counted, phase.quorum(run, counted))

    absent = absences(results) | dict(gone)
    tasks = {row.client: row.task for row in asked if row.client not in absent}
    run = phase.record_attendance(run, tasks, absent)
    closed = phase.close(run, {client: results[client] for client in tasks}, tasks, resources)
    if not closed.next_phase and isinstance(closed.run, Run) and (kind := following(phase, closed.run)):
        return Closed(*kind.begin(closed.run, resources), closed.round_end)
    return closed
