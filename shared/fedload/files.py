"""Writing files."""

import io
import os
from pathlib import Path

import numpy as np

from fedload.basics import Tensor


def write_atomically(path: Path, content: bytes) -> None:
    """A reader finds the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def spreadsheet_text(text: str) -> str:
    """Keep a CSV cell from being run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def as_npy(weights: Tensor) -> bytes:
    file = io.BytesIO()
    np.save(file, weights)
    return file.getvalue()
