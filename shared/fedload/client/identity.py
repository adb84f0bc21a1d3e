"""A client's name, role, readings and storage."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from fedload.basics import Role
from fedload.privacy.policy import Policy
from fedload.series.layout import Layout
from fedload.series.readings import READINGS_FILE, Readings, data_hash, read_readings
from fedload.series.spill import SpillFile
from fedload.series.windows import Windows
from fedload.user_code import UserFiles

# These files in `kept_files` hold the client's latest exception, and the readings that it dropped.
ERROR_FILE = "error.txt"
TRACEBACK_FILE = "traceback.json"  # only for an exception in a user's code
IMPLAUSIBLE_FILE = "implausible.csv"
MAX_CACHED_CLIENTS = 1024  # A worker keeps the readings of this many clients in memory.


class ClientData(NamedTuple):
    """A client's folder of readings, as it was when read."""

    readings: Readings
    data_hash: str
    csv_bytes: int

    @classmethod
    def read(cls, folder: Path) -> "ClientData":
        # Hashing comes first, so that a change during the read is noticed next time.
        hash = data_hash(folder)
        return cls(read_readings(folder), hash, (folder / READINGS_FILE).stat().st_size)


@dataclass(frozen=True)
class Client:
    name: str
    role: Role
    data: ClientData
    storage: Path
    policy: Policy
    user_files: UserFiles = ()  # the operator's own code

    def windows(self, layout: Layout) -> Windows:
        return cached_windows(self.data, layout.for_role(self.role))


def make_windows(data: ClientData, layout: Layout) -> Windows:
    return Windows(data.readings if layout.until is None else data.readings.as_of(layout.until), layout)


def kept_files(storage: Path, run: str) -> Path:
    """Where a client keeps its forecasts and personal model, which never go over the wire."""
    return storage / "runs" / run


class _WindowsCache(LRUCache[ClientData, Windows]):
    """Keeps encoded windows between tasks, since encoding costs as much as several epochs of a small model.

    A real client has one entry. A simulation's worker serves many clients, again and again. So when an entry
    is evicted, its encoded inputs move to a temporary file.
    """

    def __init__(self) -> None:
        super().__init__(maxsize=16)
        self._slimmed: LRUCache[ClientData, Windows] = LRUCache(maxsize=MAX_CACHED_CLIENTS)
        self._file: SpillFile | None = None
        self._file_layouts: set[Layout] = set()

    def windows(self, data: ClientData, layout: Layout) -> Windows:
        kept = self.get(data) or self._slimmed.pop(data, None)
        if not (kept and kept.layout == layout):
            kept = make_windows(data, layout)
        self[data] = kept
        return kept

    def popitem(self) -> tuple[ClientData, Windows]:
        data, windows = super().popitem()
        # A full file is given up once a new run's windows come, since the old ones will not be used again.
        if not self._file or (self._file.is_full and windows.layout not in self._file_layouts):
            self._file, self._file_layouts = SpillFile(), set()
        self._file_layouts.add(windows.layout)
        windows.slim(self._file)
        self._slimmed[data] = windows
        return data, windows


cached_windows = _WindowsCache().windows
