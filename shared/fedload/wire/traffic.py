"""Counting bytes. Up is from a client to the server, on both sides."""

import socket
from typing import Any, Literal, Self, TypeAlias, get_args

Kind: TypeAlias = Literal["plan", "model", "update", "metrics", "polling"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Tally:
    """A client's own count for the current run, until the server has it."""

    def __init__(self) -> None:
        self._run = ""
        self._round = 0
        self._unreported: dict[tuple[int, Kind], tuple[int, int]] = {}

    def enter(self, run: str, round: int) -> None:
        if run != self._run:
            self._unreported.clear()
        self._run, self._round = run, round

    def add(self, kind: Kind, up: int, down: int) -> None:
        old_up, old_down = self._unreported.get((self._round, kind), (0, 0))
        self._unreported[self._round, kind] = old_up + up, old_down + down

    def drain(self) -> tuple[tuple[int, Kind, int, int], ...]:
        unreported, self._unreported = self._unreported, {}
        return tuple((*key, *counts) for key, counts in unreported.items())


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

    @classmethod
    def adopt(cls, plain: socket.socket, counter: ByteCounter) -> Self:
        timeout = plain.gettimeout()
        adopted = cls(plain.family, plain.type, plain.proto, plain.detach())
        adopted.settimeout(timeout)
        adopted.counter = counter
        return adopted

    def send(self, data: Any, flags: int = 0, /) -> int:
        count = super().send(data, flags)
        self.counter.sent += count
        return count

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        # Piece by piece, so that a broken transfer still counts as far as it got.
        rest = memoryview(data).cast("B")
        while rest:
            rest = rest[self.send(rest, flags) :]

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self.counter.received += len(data)
        return data

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        count = super().recv_into(buffer, nbytes, flags)
        self.counter.received += count
        return count
