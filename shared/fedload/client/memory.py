"""What a client keeps from one task to the next, such as its private layers or its half of a rule's state."""

import logging
from pathlib import Path

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.files import write_atomically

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
            written, _, name = path.name.partition("-")
            if int(written) > (last_accepted or 0):
                path.unlink()
                continue
            if name in self._latest:
                self._latest[name].unlink()
            self._latest[name] = path

    def recall(self, name: str) -> Tensor | None:
        return np.fromfile(self._latest[name], np.float32) if name in self._latest else None

    def keep(self, name: str, values: Floats) -> None:
        content = values.astype(np.float32).tobytes()
        write_atomically(self._folder / f"{self._step:07}-{name}", content, durable=True)
