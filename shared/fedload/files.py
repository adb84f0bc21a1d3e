"""Writing and locking files."""

import fcntl
import io
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError


def write_atomically(path: Path, content: bytes, *, durable: bool = False, mode: int = 0o666) -> None:
    """Writes a file so that no reader sees a part of it. With `durable`, the write survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode)
        draft.write_bytes(content)
        if durable:
            with _opened(draft) as descriptor:
                os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        with _opened(path.parent) as descriptor:
            os.fsync(descriptor)


def overwrite(path: Path, content: bytes) -> None:
    """Writes a file in place. A crash may leave a part of it, so its reader must check it.

    Replacing or emptying a file makes some file systems write it to the disk at once, which takes far longer.
    """
    path.touch()
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()


@contextmanager
def exclusive(path: Path, refusal: str, patience: float = 0) -> Iterator[None]:
    """Holds a lock on a file or a folder, which the system releases however the process ends."""
    give_up = time.monotonic() + patience
    with _opened(path) as descriptor:
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= give_up:
                raise FedloadError(refusal)
            time.sleep(0.05)
        yield


@contextmanager
def draft_folder(parent: Path | None) -> Iterator[Path]:
    """A private, hidden folder in `parent` for work that must appear whole or not at all.

    If `parent` is None, the system's temporary folder is used. A killed process cannot remove its draft,
    which may hold readings, so this also removes drafts that no process has locked.
    """
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    for abandoned in (each for folder in (parent, *parent.parents) for each in _drafts_in(folder)):
        with suppress(FedloadError, OSError), exclusive(abandoned, "It is in use."):
            shutil.rmtree(abandoned)
    # The folder is named as a draft only once it is locked, so that no other process removes it as abandoned.
    fresh = Path(tempfile.mkdtemp(prefix=".fedload-new-", dir=parent))
    with exclusive(fresh, f"{fresh} is in use."):
        draft = fresh.rename(fresh.with_name(fresh.name.replace("new", "draft", 1)))
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def make_private(folder: Path) -> None:
    """Create the folder if need be, and close it to the machine's other users."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.chmod(0o700)


def is_locked(path: Path) -> bool:
    with _opened(path) as descriptor:
        return not _try_lock(descriptor, fcntl.LOCK_SH)


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def spreadsheet_text(text: str) -> str:
    """Keep a CSV cell from being run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def as_npy(weights: Tensor) -> bytes:
    file = io.BytesIO()
    np.save(file, weights)
    return file.getvalue()


def _drafts_in(folder: Path) -> list[Path]:
    return [*folder.glob(".fedload-draft-*"), *folder.glob(".fedload-import-*")]


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
