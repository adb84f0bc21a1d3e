"""What a worker of the `sim` back end does. It imports the library alone, so that workers start quickly."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fedload.basics import Role
from fedload.client.identity import Client, ClientData
from fedload.client.outcome import Outcome
from fedload.client.work import perform
from fedload.privacy.policy import LAB_POLICY
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Downloads
from fedload.user_code import UserFiles

MAX_CACHED_CLIENTS = 512  # A worker keeps the readings of this many clients in memory.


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
        data = _read_data(self.readings, self.version or task.run)
        return perform(
            task, Client(self.name, self.role, data, self.storage, LAB_POLICY, self.user_files), blobs
        )


@lru_cache(maxsize=MAX_CACHED_CLIENTS)
def _read_data(folder: Path, version: str) -> ClientData:
    """`version` is part of the cache key, since a worker may outlast a run and the files may change."""
    return ClientData.read(folder)
