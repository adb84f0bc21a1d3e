"""Writing and locking files."""

import fcntl
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fedload.basics import Tensor
from fedload.errors import FedloadError


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """A reader finds the old content or the new, never a part. What is durable outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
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
