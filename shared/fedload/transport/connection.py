"""A kept-alive HTTP connection to the server, with its bytes counted."""

import re
import socket
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from pydantic import ValidationError
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection
from urllib3.exceptions import NewConnectionError
from urllib3.util import SKIP_HEADER

from fedload.errors import FedloadError
from fedload.protocol.results import Refusal
from fedload.transport import MAX_WAIT_SECONDS
from fedload.transport.tls import TlsSocket, client_context, is_loopback
from fedload.transport.traffic import ByteCounter, CountingSocket

_CONTENT_TYPES = ("application/json", "application/octet-stream")
_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's codes


class RefusedError(FedloadError):
    """The server answered, with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ForeignAnswerError(RefusedError):
    """Something other than fedload's server answered, such as a proxy or a captive portal."""

    def __init__(self, status: int) -> None:
        super().__init__(
            status, f"The answer, with status {status}, is not fedload's. Is a proxy in between?"
        )


class HandshakeError(FedloadError):
    """The peer did not prove to be the server."""


class CertificateDateError(HandshakeError):
    """The certificate is not valid at the time that this machine's clock shows."""


def read_token(file: Path) -> str:
    if not file.is_file():
        raise FedloadError(f"There is no token in {file}. --token names its file.")
    token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[\w-]{16,100}", token, re.ASCII):
        raise FedloadError(f"{file} holds no token. `fedload enroll` writes one.")
    return token


class Connection:
    def __init__(
        self, url: str, token: str, authority: Path | None = None, *, is_private_network: bool = False
    ) -> None:
        scheme, host, port = _split(url)
        if scheme == "http" and (authority or not (is_private_network or is_loopback(host))):
            raise FedloadError(f"Plain HTTP would show the token and the models. Use https:// for {host}.")
        context = client_context(authority) if scheme == "https" else None
        self.counter = ByteCounter()
        self.retry_after = 0  # the seconds after which the last reply asked to be called again
        self.hint = "" if context or is_private_network else " If it has a certificate, use https://."
        # requests speaks plain HTTP into a socket that does the TLS itself.
        self._base = f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"
        self._session = requests.Session()
        self._session.trust_env = False  # a proxy from the environment would see the token
        self._session.headers.clear()
        self._session.headers.update(
            {"Authorization": f"Bearer {token}", "User-Agent": SKIP_HEADER, "Accept-Encoding": SKIP_HEADER}
        )
        self._adapter = _counting_adapter(self.counter, context)
        self._session.mount("http://", self._adapter)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        timeout: float = MAX_WAIT_SECONDS + 60,
    ) -> bytes:
        response = self._session.request(
            method,
            self._base + path,
            data=body,
            timeout=(60, timeout),
            allow_redirects=False,
        )
        status, pause = response.status_code, response.headers.get("Retry-After", "")
        self.retry_after = min(int(pause), MAX_WAIT_SECONDS) if re.fullmatch("[0-9]{1,9}", pause) else 0
        if status != 204 and response.headers.get("Content-Type") not in _CONTENT_TYPES:
            raise ForeignAnswerError(status)
        if status >= 300:
            try:
                raise RefusedError(status, Refusal.model_validate_json(response.content).error)
            except ValidationError:
                raise ForeignAnswerError(status) from None
        return response.content

    def close(self) -> None:
        """Ends the connection. A later request opens a new one."""
        pools = self._adapter.poolmanager.pools
        for key in pools.keys():  # noqa: SIM118, it cannot be iterated
            pools[key].close()  # The session would leave this to the garbage collector.
        self._session.close()


def _split(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not (parts.username or parts.path[1:]):
            return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
    except ValueError:
        pass
    raise FedloadError("A server's address looks like https://mec.example.org:8000.")


def _certificate_error(error: ssl.SSLCertVerificationError) -> HandshakeError:
    problem = f"The server's certificate is not trusted: {error.verify_message.rstrip('.')}."
    if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
        return CertificateDateError(f"{problem} Is this machine's clock right?")
    return HandshakeError(f"{problem} --ca names one to trust.")


def _counting_adapter(counter: ByteCounter, context: ssl.SSLContext | None) -> HTTPAdapter:
    class CountingConnection(HTTPConnection):
        def _new_conn(self) -> socket.socket:
            if not context:
                return CountingSocket.adopt(super()._new_conn(), counter)
            secured = TlsSocket.adopt(super()._new_conn(), counter)
            secured.secure(context, self.host)
            try:
                secured.shake_hands()
            except OSError as error:
                secured.close()
                if isinstance(error, ssl.SSLCertVerificationError):
                    raise _certificate_error(error) from None
                if getattr(error, "reason", "") == "WRONG_VERSION_NUMBER":
                    raise HandshakeError("The server does not speak TLS. Start it with --cert.") from None
                raise NewConnectionError(self, f"The TLS handshake failed: {error}") from None
            return secured

    class CountingPool(HTTPConnectionPool):
        ConnectionCls: Any = CountingConnection

    adapter = HTTPAdapter()
    adapter.poolmanager.pool_classes_by_scheme = {"http": CountingPool}
    return adapter
