"""What a worker does for a simulated client. It imports little but the library, so that it starts quickly."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fedload.basics import Role
from fedload.client.identity import Client
from fedload.client.outcome import Outcome
from fedload.client.work import perform
from fedload.privacy.policy import LAB_POLICY
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Downloads, Task
from fedload.user_code import UserFiles
from fedload_lab.runs.data_source import DataSource


class Assignment(NamedTuple):
    client: str
    role: Role
    task: Task
    blobs: Downloads


class Job(NamedTuple):
    """An assignment as it is sent to a worker."""

    client: str
    role: Role
    source: DataSource
    user_files: Callable[[], UserFiles]
    message: bytes
    blobs: Downloads

    @classmethod
    def of(cls, assignment: Assignment, source: DataSource, user_files: Callable[[], UserFiles]) -> "Job":
        client, role, task, blobs = assignment
        return cls(client, role, source, user_files, task.encode(), blobs)

    def perform(self, storage: Path) -> Outcome:
        client = Client(self.client, self.role, self.source.load(), storage, LAB_POLICY, self.user_files())
        return perform(decode_task(self.message), client, self.blobs)
