"""A client's own values of the layers that never leave it, kept on its own storage."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedload.basics import Tensor
from fedload.files import write_atomically


@dataclass(frozen=True)
class PrivateLayers:
    """Each step writes a file of its own and reads an earlier one's.

    So a task that is done again after a crash starts from the same values, and takes effect once.
    """

    folder: Path

    def before(self, step: int) -> Tensor | None:
        earlier = [saved for saved in self._steps() if saved < step]
        return np.fromfile(self.folder / f"{max(earlier)}.f32", np.float32) if earlier else None

    def save(self, step: int, values: Tensor) -> None:
        write_atomically(self.folder / f"{step}.f32", values.tobytes())
        for stale in sorted(self._steps())[:-2]:
            (self.folder / f"{stale}.f32").unlink()

    def _steps(self) -> list[int]:
        return [int(path.stem) for path in self.folder.glob("[0-9]*.f32")]
