"""A sweep on disk: its runs in order, and how it was last asked to compare them."""

import json
from pathlib import Path
from typing import Any

from fedload.basics import Document, Role
from fedload.errors import FedloadError
from fedload.experiment.loading import flatten
from fedload.files import write_atomically
from fedload_lab.runs.folder import RunFolder

FORMAT = 2  # Format 1 has no `focus.names`.
MARKER = "sweep.json"
_CHANGED_SINCE_FORMAT_1 = (
    "codecs.models",
    "codecs.updates",
    "model.features",
    "personalization.adaptive",
    "training.epsilon",
    "training.patience",
)


class Focus(Document):
    against: str | None = None
    metric: str = "rmse"
    role: Role | None = None
    names: dict[
        str, str
    ] = {}  # the name of each run's setting, by the run's folder, if any has a display name


class Sweep(Document):
    format: int = FORMAT
    runs: tuple[str, ...] = ()
    focus: Focus = Focus()

    @classmethod
    def read(cls, folder: Path) -> "Sweep":
        try:
            if (content := json.loads((folder / MARKER).read_bytes()))["format"] not in range(1, FORMAT + 1):
                raise FedloadError(f"{folder} was written by a later fedload. Upgrade this one.")
            return cls.model_validate(content | {"format": FORMAT})
        except (ValueError, KeyError, TypeError):
            raise FedloadError(f"{folder / MARKER} is damaged.") from None

    def write(self, folder: Path) -> None:
        write_atomically(folder / MARKER, self.encode())


def settings_of_format_1(folder: Path | None) -> dict[str, Any]:
    """What a sweep of format 1 runs must keep when it is continued, although the presets have changed."""
    for file in sorted(folder.glob("runs/*/summary.json")) if folder else ():
        if (run := RunFolder.open(file.parent)).summary().format == 1:
            stored = dict(flatten(run.experiment().model_dump(mode="json")))
            return {key: stored[key] for key in _CHANGED_SINCE_FORMAT_1}
    return {}


def complete_runs(path: Path) -> tuple[list[RunFolder], Focus]:
    """The complete runs in a run's or a sweep's folder, and how to compare them."""
    sweep = Sweep.read(path) if (path / MARKER).exists() else None
    if sweep and not sweep.runs:
        raise FedloadError(f"{path} is not complete. The sweep's own command continues it.")
    runs = [
        RunFolder.open(each) for each in ([path / "runs" / name for name in sweep.runs] if sweep else [path])
    ]
    for run in runs:
        run.require_complete()
    return runs, sweep.focus if sweep else Focus()
