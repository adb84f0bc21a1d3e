"""A client's downloads and byte counts for its latest runs. Both survive a restart."""

import shutil
import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from fedload.client.downloads import missing_downloads
from fedload.files import overwrite
from fedload.protocol.envelope import Envelope
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.results import MAX_AMOUNT
from fedload.protocol.tasks import Blob, short_hash
from fedload.updates.codecs import model_chain
from fedload.updates.patches import unpack

_COUNTS = struct.Struct("<QQ")
MAX_RUNS = 4  # A schedule needs three at once: its daily job, the model in use, and a training.


class DownloadCache:
    def __init__(self, root: Path) -> None:
        self._root = self._folder = root
        self._up = self._down = 0

    def enter(self, run: str) -> None:
        """Switches to a run. Each has its own files, so that it counts its own downloads."""
        if self._folder != self._root / run:
            if self._folder != self._root:
                self.save_counts()
            self._folder = self._use(run)
            # The server's count is the official one, so a damaged local count can start again at zero.
            saved = _read(self._folder / "counts")
            counts = _COUNTS.unpack(saved) if len(saved) == _COUNTS.size else (0, 0)
            self._up, self._down = counts if max(counts) < MAX_AMOUNT else (0, 0)

    def count(self, up: int, down: int) -> None:
        self._up += up
        self._down += down

    def save_counts(self) -> tuple[int, int]:
        overwrite(self._folder / "counts", _COUNTS.pack(self._up, self._down))
        return self._up, self._down

    def fetch(self, envelope: Envelope, get: Callable[[str], bytes]) -> dict[Blob, bytes]:
        task, attached = envelope
        folder = self._use(task.downloads_of) if task.downloads_of != task.run else self._folder
        blobs = {blob: _read(folder / blob) for blob in task.downloads()}
        held = {blob: short_hash(content) for blob, content in blobs.items() if content}
        for download in missing_downloads(task, held, lambda: _recipe_of(blobs["plan"]).codecs):
            blob, content = download.blob, attached.get(download.blob) or get(download.path)
            if download.base:
                recipe = _recipe_of(blobs["plan"])
                content = unpack(content, blobs[blob], model_chain(recipe.codecs), recipe.size)
            if short_hash(content) != download.hash:
                raise OSError(f"the {blob} does not match its hash")
            blobs[blob] = content
            overwrite(folder / blob, content)
        return blobs

    def _use(self, run: str) -> Path:
        """The run's folder. Those that have gone unused the longest are deleted."""
        (folder := self._root / run).mkdir(parents=True, exist_ok=True)
        folder.touch()
        others = set(self._root.glob("*")) - {folder}
        for other in sorted(others, key=lambda each: each.stat().st_mtime_ns)[: 1 - MAX_RUNS]:
            shutil.rmtree(other)
        return folder


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


@lru_cache(maxsize=1)
def _recipe_of(plan: bytes) -> Recipe:
    return Plan.decode(plan).recipe
