"""What a client keeps from one task to the next: its private layers, or its half of a rule's state."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.files import write_atomically


@dataclass(frozen=True)
class Memory:
    """Each step writes a file of its own and reads an earlier one's.

    So a task that is done again after a crash starts from the same values, and takes effect once.
    """

    folder: Path

    def before(self, step: int) -> Tensor | None:
        earlier = [saved for saved in self._steps() if saved < step]
        return np.fromfile(self.folder / f"{max(earlier)}.f32", np.float32) if earlier else None

    def save(self, step: int, values: Floats) -> None:
        write_atomically(self.folder / f"{step}.f32", values.astype(np.float32).tobytes())
        for stale in sorted(self._steps())[:-2]:
            (self.folder / f"{stale}.f32").unlink()

    def _steps(self) -> list[int]:
        return [int(path.stem) for path in self.folder.glob("[0-9]*.f32")]
