"""A client's kept-alive HTTP connection to the server, with its bytes counted."""

import socket
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection
from urllib3.util import SKIP_HEADER

from fedload.errors import FedloadError
from fedload.wire import LONG_POLL_SECONDS
from fedload.wire.traffic import ByteCounter, CountingSocket


class RefusedError(FedloadError):
    """The server answered, with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(self, url: str, token: str) -> None:
        self.counter = ByteCounter()
        self._url = url.rstrip("/")
        self._session = requests.Session()
        self._session.trust_env = False  # a proxy from the environment would see the token
        self._session.headers.clear()
        self._session.headers.update(
            {"Authorization": f"Bearer {token}", "User-Agent": SKIP_HEADER, "Accept-Encoding": SKIP_HEADER}
        )
        self._session.mount("http://", _counting_adapter(self.counter))

    def request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        response = self._session.request(
            method,
            f"{self._url}/v1{path}",
            data=body,
            timeout=(10, LONG_POLL_SECONDS + 30),
            allow_redirects=False,
        )
        if response.status_code >= 300:
            raise RefusedError(response.status_code, response.json()["error"])
        return response.content

    def close(self) -> None:
        self._session.close()


def _counting_adapter(counter: ByteCounter) -> HTTPAdapter:
    class CountingConnection(HTTPConnection):
        def _new_conn(self) -> socket.socket:
            return CountingSocket.adopt(super()._new_conn(), counter)

    class CountingPool(HTTPConnectionPool):
        ConnectionCls: Any = CountingConnection

    adapter = HTTPAdapter()
    adapter.poolmanager.pool_classes_by_scheme = {"http": CountingPool}
    return adapter
