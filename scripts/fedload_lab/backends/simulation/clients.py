"""The simulated clients of a run: workers that do their tasks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeAlias

from fedload.client.outcome import Outcome
from fedload_lab.backends.simulation.worker import Assignment, Job
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.workers import Workers, local_workers

# A step's tasks are started together, so that a cluster can take them in batches.
StartTasks: TypeAlias = Callable[[Sequence[Assignment]], list[Future[Outcome]]]


class Clients(NamedTuple):
    start_tasks: StartTasks
    workers: Workers


@contextmanager
def local_clients(study: Study, folder: RunFolder, count: int | None) -> Iterator[Clients]:
    def start(assignment: Assignment) -> Future[Outcome]:
        job = Job.of(assignment, workers.source(assignment.client), workers.user_files)
        return workers.submit(partial(job.perform, folder.client_states / job.client), job.client)

    with local_workers(study.dataset, study.user_files, count, folder.logs) as workers:
        yield Clients(lambda assignments: list(map(start, assignments)), workers)
