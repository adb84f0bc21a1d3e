"""Changing many clients' folders in place, all or none.

Running clients and containers hold on to their folders, so only the files in them are replaced. The new
files are first written to a draft, and one rename then commits them all.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedload.files import draft_folder, exclusive

_COMMITTED = ".fedload-append"


@contextmanager
def staged_changes(root: Path) -> Iterator[Path]:
    """Yields a folder to fill with a folder for each changed client. `root` may be one client's folder."""
    with exclusive(root, f"Another command is changing {root}.", patience=10):
        _apply(root)
        with draft_folder(root) as scratch:
            (draft := scratch / "new").mkdir()
            yield draft
            draft.rename(root / _COMMITTED)
        _apply(root)


def complete_changes(root: Path) -> None:
    """Finishes an append that was killed after its commit."""
    if (root / _COMMITTED).exists():
        with exclusive(root, f"Another command is changing {root}.", patience=60):
            _apply(root)


def share_with_container(folder: Path) -> None:
    """Lets a container's user read the folder. The folder above it keeps the machine's other users out."""
    folder.chmod(0o755)
    for file in folder.iterdir():
        file.chmod(0o644)


def _apply(root: Path) -> None:
    if not (committed := root / _COMMITTED).exists():
        return
    for entry in list(committed.iterdir()):
        if entry.is_dir() and (root / entry.name).exists():
            for file in list(entry.iterdir()):
                _replace(file, root / entry.name / file.name)
        else:
            _replace(entry, root / entry.name)
    shutil.rmtree(committed)


def _replace(new: Path, old: Path) -> None:
    """A file keeps its permissions, since its owner may have closed it to others."""
    if old.exists():
        shutil.copymode(old, new)
    new.replace(old)
