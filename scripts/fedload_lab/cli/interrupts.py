"""Ctrl-C, and the signals that mean the same."""

import os
import signal
import time

GRACE_SECONDS = 3


def handle_interrupts() -> None:
    """The first signal starts the clean-up. Signals right after it are ignored, so the clean-up can end.

    A signal after GRACE_SECONDS ends the process at once. Like any kill, that loses nothing.
    """
    first: float | None = None

    def interrupt(number: int, frame: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() > first + GRACE_SECONDS:
            os._exit(128 + number)

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        # A signal that is ignored, as under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
