"""The server's end of a connection. It counts and times bytes, and simulates a client's link."""

import select
import time
from typing import Any

from fedload.experiment.links import SEGMENT_BYTES, Link
from fedload.transport.tls import TlsSocket
from fedload.transport.traffic import ByteCounter, CountingSocket

SILENCE_SECONDS = 60  # A request that stalls for this long is dropped, which frees its thread.


class Gauge(ByteCounter):
    def __init__(self) -> None:
        super().__init__()
        # The link is set from when a request's sender is known until the response is sent.
        self.link: Link | None = None
        self.seconds = 0.0
        self._is_sending = False
        self._due = 0.0

    def begin_request(self, link: Link | None) -> None:
        """Applies the link's delay to the bytes that were read before the request's sender was known."""
        self.link, self.seconds, self._is_sending = link, 0.0, True
        self.transfer(self.received, is_sending=False, started=time.monotonic())

    def begin_answer(self, link: Link | None) -> None:
        self.link, self._is_sending = link, False

    def transfer(self, size: int, is_sending: bool, started: float) -> None:
        if link := self.link:
            if is_sending != self._is_sending:
                self._is_sending, self._due = is_sending, started + link.latency / 2
            # Sleeping until a due time keeps the overshoots of single sleeps from adding up.
            self._due += link.streaming_seconds(size, link.down if is_sending else link.up)
            time.sleep(max(self._due - time.monotonic(), 0))
        self.seconds += time.monotonic() - started

    def take_seconds(self) -> float:
        seconds, self.seconds = self.seconds, 0.0
        return seconds


class ServerSocket(CountingSocket):
    counter: Gauge

    def has_hung_up(self, is_waiting: bool) -> bool:
        """No thread reads a socket while its request waits. Whatever arrives then can only be its end."""
        if (descriptor := self.fileno()) < 0:
            return True
        (poll := select.poll()).register(descriptor, select.POLLIN)
        return is_waiting and bool(poll.poll(0))

    def setblocking(self, flag: bool, /) -> None:
        self.settimeout(SILENCE_SECONDS if flag else 0)

    def send(self, data: Any, flags: int = 0, /) -> int:
        if self.counter.link:
            data = data[:SEGMENT_BYTES]
        self.counter.transfer(len(data), is_sending=True, started=time.monotonic())
        started = time.monotonic()
        count = super().send(data, flags)
        self.counter.seconds += time.monotonic() - started
        return count

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        self.flush()  # The sender may be waiting for a buffered 100 Continue.
        started = time.monotonic()
        data = super().recv(size, flags)
        self.counter.transfer(len(data), is_sending=False, started=started)
        return data


class SecureServerSocket(TlsSocket, ServerSocket):
    pass
