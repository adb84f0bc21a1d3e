"""What the user sees in a terminal."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console


def make_console() -> Console:
    """Markup is off, so that a client's name or a path is only ever text."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 160  # a pipe has no width to cut tables down to
    return console


@contextmanager
def without_native_notices() -> Iterator[Callable[[str], None]]:
    """Silences standard error, where LiteRT prints notices. Yields a function that still writes there."""
    with os.fdopen(os.dup(2), "w") as errors, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield partial(print, file=errors)
        finally:
            os.dup2(errors.fileno(), 2)
