"""Ctrl-C, and the signals that mean the same."""

import os
import signal
import time

GRACE_SECONDS = 3


def handle_interrupts() -> None:
    """The first one starts the clean-up. Another right after it would break that off, so it is ignored.

    A later one ends the process at once. That loses nothing, as after any kill.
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
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
