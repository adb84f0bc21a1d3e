"""Ctrl-C, and the signals that mean the same."""

import os
import signal
import time

GRACE_SECONDS = 3

_interrupted_at: float | None = None


def handle_interrupts() -> None:
    """The first one starts the clean-up. Another right after it would break that off, so it is ignored.

    A later one ends the process at once. That loses nothing, as after any kill.
    """
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)


def raise_if_interrupted() -> None:
    """A library may swallow the KeyboardInterrupt, so a long loop calls this between its steps."""
    if _interrupted_at is not None:
        raise KeyboardInterrupt


def _interrupt(number: int, frame: object) -> None:
    global _interrupted_at
    if _interrupted_at is None:
        _interrupted_at = time.monotonic()
        raise KeyboardInterrupt
    if time.monotonic() > _interrupted_at + GRACE_SECONDS:
        os._exit(128 + number)
