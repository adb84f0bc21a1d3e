"""What a worker of the `sim` back end does. It imports the library alone, so that workers start quickly."""

from dataclasses import dataclass
from pathlib import Path

from fedload.basics import Role
from fedload.client.identity import Client, cached_data
from fedload.client.outcome import Outcome
from fedload.client.work import perform
from fedload.privacy.policy import LAB_POLICY
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Downloads
from fedload.user_code import UserFiles


@dataclass(frozen=True)
class SimulatedClient:
    name: str
    role: Role
    readings: Path
    storage: Path
    user_files: UserFiles
    version: str | None = None  # This names the state of the readings. The default is the task's run.

    def perform(self, message: bytes, blobs: Downloads) -> Outcome:
        task = decode_task(message)
        data = cached_data(self.readings, self.version or task.run)
        return perform(
            task, Client(self.name, self.role, data, self.storage, LAB_POLICY, self.user_files), blobs
        )
