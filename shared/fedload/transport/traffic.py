"""Counting bytes. At both ends of a connection, "up" means from the client to the server."""

import socket
from contextlib import suppress
from typing import Any, Self

# After so many silent seconds the kernel asks whether the peer is still there, which also keeps a NAT open.
KEEPALIVE_SECONDS = 120


class ByteCounter:
    def __init__(self) -> None:
        self.sent = 0
        self.received = 0

    def take(self) -> tuple[int, int]:
        """Bytes sent and received since the last call."""
        counts = self.sent, self.received
        self.sent = self.received = 0
        return counts


class CountingSocket(socket.socket):
    """Counts what it hands to TCP and takes from it, so HTTP's headers are included."""

    counter: ByteCounter
    _unsent = b""

    @classmethod
    def adopt(cls, plain: socket.socket, counter: ByteCounter) -> Self:
        timeout = plain.gettimeout()
        adopted = cls(plain.family, plain.type, plain.proto, plain.detach())
        adopted.settimeout(timeout)
        idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE")  # noqa: B009, macOS
        # macOS refuses options on a connection that is already reset. The first read then reports the reset.
        with suppress(OSError):
            adopted.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            adopted.setsockopt(socket.IPPROTO_TCP, idle, KEEPALIVE_SECONDS)
            adopted.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
            adopted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        adopted.counter = counter
        return adopted

    def send(self, data: Any, flags: int = 0, /) -> int:
        count = super().send(data, flags)
        self.counter.sent += count
        return count

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        """Buffers the data until `flush`, so that a message's headers and body share their packets."""
        self._unsent += data

    def flush(self) -> None:
        rest, self._unsent = memoryview(self._unsent), b""
        while rest:  # Each piece is counted as it is sent, so a broken transfer counts as far as it got.
            rest = rest[self.send(rest) :]

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self.counter.received += len(data)
        return data

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        """Flushes first, since a client calls this to read the response once its request is complete."""
        self.flush()
        data = self.recv(nbytes or len(buffer), flags)
        buffer[: len(data)] = data
        return len(data)
