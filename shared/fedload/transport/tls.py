"""TLS on top of a counting socket, so that handshakes and the records' overhead are counted too."""

import ipaddress
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from fedload.errors import FedloadError
from fedload.transport.traffic import CountingSocket

ResultT = TypeVar("ResultT")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def client_context(authority: Path | None) -> ssl.SSLContext:
    """A context that trusts only `authority`, or the system's certificate authorities if that is None."""
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise FedloadError(f"{authority} is no readable certificate in PEM: {error.strerror}") from None


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0  # No client resumes a TLS session, so tickets would only cost bytes.
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise FedloadError(
            f"{certificate} and {key} must be a certificate and its key, in PEM with no password: "
            f"{error.strerror}"
        ) from None
    return context


class TlsSocket(CountingSocket):
    """Encrypts in memory, since `ssl.SSLSocket` writes straight to the descriptor and bypasses the count."""

    def secure(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """Sets up TLS. A client gives `server_name`. The first read or write does the handshake if needed."""
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name)

    def shake_hands(self) -> None:
        self._until_done(self._tls.do_handshake)

    def send(self, data: Any, flags: int = 0, /) -> int:
        return self._until_done(lambda: self._tls.write(data))

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        try:
            return self._until_done(lambda: self._tls.read(size))
        # This can count as a normal end, since HTTP's own lengths reveal a message that was cut short.
        except ssl.SSLEOFError:
            return b""

    def _until_done(self, operation: Callable[[], ResultT]) -> ResultT:
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                pass
            finally:
                records = memoryview(self._outgoing.read())
                while records:
                    records = records[super().send(records) :]
            if received := super().recv(1 << 16):
                self._incoming.write(received)
            else:
                self._incoming.write_eof()
