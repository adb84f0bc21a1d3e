"""What a client keeps from one task to the next, such as its private layers or its half of a rule's state."""

import logging
from pathlib import Path

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.errors import DamagedFileError
from fedload.files import write_atomically
from fedload.hashing import sha256

log = logging.getLogger(__name__)


class Memory:
    """A task takes effect once, and only if the server accepted its result.

    Each step writes files of its own. The next task says which step was the last that counted, and what
    later steps wrote is thrown away.
    """

    def __init__(self, folder: Path, step: int, last_accepted: int | None) -> None:
        self._folder = folder
        self._step = step
        self._latest: dict[str, Path] = {}
        if not (folder / "begun").exists():
            if last_accepted:
                log.warning("%s is gone, so any private state of this run starts afresh", folder)
            write_atomically(folder / "begun", b"")
        for path in sorted(folder.glob("[0-9]*")):
            written, _, name = path.stem.partition("-")
            if int(written) > (last_accepted or 0):
                path.unlink()
                continue
            if name in self._latest:
                self._latest[name].unlink()
            self._latest[name] = path

    def recall(self, name: str) -> Tensor | None:
        if not (path := self._latest.get(name)):
            return None
        content = path.read_bytes()
        if path.suffix not in ("", _checksum(content)) or len(content) % 4:  # format 1 has no checksum
            raise DamagedFileError(path, "Restore it, or remove it to let this client's state start afresh.")
        return np.frombuffer(content, np.float32).copy()

    def keep(self, name: str, values: Floats) -> None:
        content = values.astype(np.float32).tobytes()
        write_atomically(self._folder / f"{self._step:07}-{name}{_checksum(content)}", content, durable=True)


def _checksum(content: bytes) -> str:
    """As a file's suffix, so that one rename commits both."""
    return f".{sha256(content)[:8]}"
