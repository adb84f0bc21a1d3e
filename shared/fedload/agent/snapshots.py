"""A device's readings. They may grow at any time, so each run works on a copy from its start."""

import shutil
from pathlib import Path

from fedload.client.identity import ClientData
from fedload.series.readings import copy_readings, data_hash

MAX_SNAPSHOTS = 3  # A stopped run can resume on its own copy until this many later runs have started.


class Snapshots:
    def __init__(self, live: Path, storage: Path) -> None:
        self.live, self._root = live, storage / "private" / "readings"
        self.latest = ClientData.read(live)
        self._loaded: dict[str, ClientData] = {}

    def reread(self) -> None:
        if data_hash(self.live) != self.latest.data_hash:
            self.latest = ClientData.read(self.live)

    def take(self, run: str) -> None:
        """Copies the readings as they are now, for the rest of the run."""
        self.reread()  # An error then names the owner's file, and not the copy.
        shutil.rmtree(draft := self._root / "draft", ignore_errors=True)
        copy_readings(self.live, draft)
        if data_hash(draft) != self.latest.data_hash:
            self.latest = ClientData.read(draft)
        shutil.rmtree(self._root / run, ignore_errors=True)
        draft.rename(self._root / run)
        self._loaded = {run: self.latest}
        for folder in sorted(self._folders(), key=lambda each: each.stat().st_mtime)[:-MAX_SNAPSHOTS]:
            shutil.rmtree(folder)

    def has(self, run: str) -> bool:
        return (self._root / run).is_dir()

    def of(self, run: str) -> ClientData:
        """The run's copy or, if it has none, the readings as they were last read."""
        if run not in self._loaded and self.has(run):
            self._loaded = {run: ClientData.read(self._root / run)}
        return self._loaded.get(run, self.latest)

    def runs_on_older_readings(self) -> tuple[str, ...]:
        return tuple(each.name for each in self._folders() if data_hash(each) != self.latest.data_hash)

    def _folders(self) -> list[Path]:
        return sorted(self._root.glob("[0-9a-f]" * 8))
