"""Who a client is, and what it has."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fedload.basics import Role
from fedload.client.store import ClientStore
from fedload.protocol.tasks import Task
from fedload.series.layout import Layout
from fedload.series.readings import READINGS_FILE, Readings, data_hash, read_readings
from fedload.series.windows import Windows
from fedload.user_code import UserFiles

# Among a run's kept files: the text of the client's latest exception, and the readings that it dropped.
ERROR_FILE = "error.txt"
IMPLAUSIBLE_FILE = "implausible.csv"


class ClientData(NamedTuple):
    """A client's folder of readings, as it was when read."""

    readings: Readings
    data_hash: str
    csv_bytes: int

    @classmethod
    def read(cls, folder: Path) -> "ClientData":
        hash = data_hash(folder)  # first, so that a change during the read is noticed the next time
        return cls(read_readings(folder), hash, (folder / READINGS_FILE).stat().st_size)


@dataclass(frozen=True)
class Client:
    name: str
    role: Role
    data: ClientData
    storage: Path
    user_files: UserFiles = ()  # the operator's own model or rule

    def windows(self, layout: Layout) -> Windows:
        return _windows(self.data, layout.for_role(self.role))

    def open_store(self, task: Task) -> ClientStore:
        return ClientStore(self.storage / "private" / task.run, task.number, task.after)


def kept_files(storage: Path, run: str) -> Path:
    """Where a client keeps its forecasts and personal model, which never go over the wire."""
    return storage / "runs" / run


# A house has one home. A worker of the sim back end serves many, and evaluates the same ones in every round.
_RECENT: dict[ClientData, Windows] = {}
_SLIMMED: dict[ClientData, Windows] = {}
_MAX_RECENT, _MAX_SLIMMED = 32, 256


def _windows(home: ClientData, layout: Layout) -> Windows:
    """Kept from task to task, since encoding costs as much as several epochs of a small model."""
    kept = _RECENT.pop(home, None) or _SLIMMED.pop(home, None)
    _RECENT[home] = kept if kept and kept.layout == layout else Windows(home.readings, layout)
    if len(_RECENT) > _MAX_RECENT and (oldest := _RECENT.pop(owner := next(iter(_RECENT)))).slim():
        _SLIMMED[owner] = oldest
    if len(_SLIMMED) > _MAX_SLIMMED:
        del _SLIMMED[next(iter(_SLIMMED))]
    return _RECENT[home]
