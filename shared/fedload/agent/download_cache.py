"""What a client has of its current run: downloads, and its count of bytes. Both outlast a restart."""

import shutil
import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from fedload.files import write_atomically
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.results import MAX_AMOUNT
from fedload.protocol.tasks import Blob, Task, kind_of, short_hash
from fedload.updates.codecs import model_chain
from fedload.updates.patches import NOTHING, unpack

_COUNTS = struct.Struct("<QQ")


class DownloadCache:
    def __init__(self, root: Path) -> None:
        self._root = self._folder = root
        self._up = self._down = 0

    def enter(self, run: str) -> None:
        """Each run pays for its own plan and models."""
        if self._folder != self._root / run:
            self._folder = self._root / run
            for other in set(self._root.glob("*")) - {self._folder}:
                shutil.rmtree(other)
            # The server's count is the record, so a damaged count of the client's own starts again at zero.
            saved = self._read("counts")
            counts = _COUNTS.unpack(saved) if len(saved) == _COUNTS.size else (0, 0)
            self._up, self._down = counts if max(counts) < MAX_AMOUNT else (0, 0)

    def count(self, up: int, down: int) -> None:
        self._up += up
        self._down += down

    def save_counts(self) -> tuple[int, int]:
        write_atomically(self._folder / "counts", _COUNTS.pack(self._up, self._down))
        return self._up, self._down

    def fetch(self, task: Task, get: Callable[[str], bytes]) -> dict[Blob, bytes]:
        blobs = {blob: self._read(blob) for blob in task.downloads()}
        for blob, wanted in task.downloads().items():
            if short_hash(blobs[blob]) != wanted:
                path = f"/{kind_of(blob)}s/{wanted}"
                blobs[blob] = _fetch_model(path, blobs, get) if blob == "model" else get(path)
                if short_hash(blobs[blob]) != wanted:
                    raise OSError(f"the {blob} does not match its hash")
                write_atomically(self._folder / blob, blobs[blob])
        return blobs

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes() if (self._folder / name).exists() else b""


def _fetch_model(path: str, held: dict[Blob, bytes], get: Callable[[str], bytes]) -> bytes:
    recipe = _recipe_of(held["plan"])
    if not (chain := model_chain(recipe.codecs)).names:
        return get(path)
    base = short_hash(held["model"]) if held["model"] and "difference" in chain.names else NOTHING
    return unpack(get(f"{path}/from/{base}"), held["model"], chain, recipe.size)


@lru_cache(maxsize=1)
def _recipe_of(plan: bytes) -> Recipe:
    return Plan.decode(plan).recipe
