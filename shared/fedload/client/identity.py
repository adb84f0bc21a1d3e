"""Who a client is, and what it has."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fedload.basics import Role
from fedload.series.layout import Layout
from fedload.series.readings import READINGS_FILE, Readings, data_hash, read_readings
from fedload.series.windows import Windows
from fedload.user_code import UserFiles


class Home(NamedTuple):
    """A client's folder of readings, as it was when read."""

    readings: Readings
    data_hash: str
    csv_bytes: int

    @classmethod
    def read(cls, folder: Path) -> "Home":
        return cls(read_readings(folder), data_hash(folder), (folder / READINGS_FILE).stat().st_size)


@dataclass(frozen=True)
class Client:
    name: str
    role: Role
    home: Home
    storage: Path
    user_files: UserFiles = ()  # the operator's own model or rule

    def windows(self, layout: Layout) -> Windows:
        return _windows(self.home, layout.for_role(self.role))


def kept_files(storage: Path, run: str) -> Path:
    """Where a client keeps its forecasts and personal model, which never go over the wire."""
    return storage / "runs" / run


_WINDOWS: dict[Home, Windows] = {}
_MOST_WINDOWS = 32  # a house has one; a worker of the sim back end serves many


def _windows(home: Home, layout: Layout) -> Windows:
    """Kept from task to task, since encoding costs as much as an epoch of a small model."""
    kept = _WINDOWS.pop(home, None)
    _WINDOWS[home] = kept if kept and kept.layout == layout else Windows(home.readings, layout)
    if len(_WINDOWS) > _MOST_WINDOWS:
        del _WINDOWS[next(iter(_WINDOWS))]
    return _WINDOWS[home]
