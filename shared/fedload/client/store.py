"""What a client keeps from one task to the next, such as its private layers or its half of a rule's state."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.errors import DamagedFileError
from fedload.files import write_atomically
from fedload.hashing import sha256

log = logging.getLogger(__name__)

_BEFORE_ANY_TASK = 0  # No rollback goes back as far as this task number.


class ClientStore:
    """A task takes effect once, and only if the server accepted its result.

    Each task writes files under its own number. The next task names the last accepted task, and opening
    the store rolls back whatever later tasks wrote.
    """

    def __init__(self, folder: Path, task: int, last_accepted: int | None) -> None:
        self._folder = folder
        self._task = task
        self._latest: dict[str, Path] = {}
        if not (folder / "begun").exists():
            if last_accepted:
                log.warning("%s is gone, so any private state of this run starts afresh", folder)
            write_atomically(folder / "begun", b"")
        for written, name, path in sorted(map(_parse, folder.glob("[0-9]*"))):
            if written > (last_accepted or _BEFORE_ANY_TASK):
                path.unlink()
                continue
            if name in self._latest:
                self._latest[name].unlink()
            self._latest[name] = path

    def get(self, name: str) -> bytes | None:
        """What the last accepted task that wrote `name` put there."""
        if not (path := self._latest.get(name)):
            return None
        content = path.read_bytes()
        # A file of format 1 has no checksum, and always holds float32.
        if path.suffix != _checksum(content) if path.suffix else len(content) % 4:
            raise DamagedFileError(path, "Restore it, or remove it to let this client's state start afresh.")
        return content

    def put(self, name: str, content: bytes) -> None:
        self._write(self._task, name, content)

    def once(self, name: str, make: Callable[[], bytes]) -> bytes:
        """A value that is made once in a run and never rolled back, such as a secret key."""
        if (content := self.get(name := f"once-{name}")) is None:
            self._latest[name] = self._write(_BEFORE_ANY_TASK, name, content := make())
        return content

    def forget(self, prefix: str, but: str | None = None) -> None:
        """Deletes the values of `once` whose names start with `prefix`, and not with `but`."""
        for name in list(self._latest):
            if name.startswith(f"once-{prefix}") and not (but and name.startswith(f"once-{but}")):
                self._latest.pop(name).unlink()

    def _write(self, task: int, name: str, content: bytes) -> Path:
        path = self._folder / f"{task:07}-{name}{_checksum(content)}"
        write_atomically(path, content, durable=True)
        return path


class StoredVector(NamedTuple):
    """One entry of a client's store, as float32."""

    store: ClientStore
    name: str

    def load(self) -> Tensor | None:
        content = self.store.get(self.name)
        return None if content is None else np.frombuffer(content, np.float32).copy()

    def save(self, values: Floats) -> None:
        self.store.put(self.name, values.astype(np.float32).tobytes())


def _parse(path: Path) -> tuple[int, str, Path]:
    task, _, name = path.stem.partition("-")
    return int(task), name, path


def _checksum(content: bytes) -> str:
    """The checksum is the file's suffix, so that one rename commits it with the content."""
    return f".{sha256(content)[:8]}"
