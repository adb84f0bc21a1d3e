"""One request, as a route sees it: who sent it, what it holds, and whom its bytes are charged to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from flask import Request
from pydantic import ValidationError

from fedload.basics import Document
from fedload.errors import FedloadError, explain
from fedload.protocol.message import Kind
from fedload_server.client_service import Account, ClientService
from fedload_server.operator_service import OperatorService
from fedload_server.refusals import TooLargeError
from fedload_server.sockets import Gauge
from fedload_server.tokens import Identity

# The WSGI environ holds the `Call` under this key, so that the response can be charged after it is sent.
CALL = "fedload.call"
MAX_CLIENT_BYTES = 256 << 10  # This limits a client's JSON, both before and after decompression.
MAX_OPERATOR_BYTES = 64 << 20  # a submission may hold a model to start from

DocumentT = TypeVar("DocumentT", bound=Document)


@dataclass
class Call:
    clients: ClientService
    operator: OperatorService
    request: Request
    caller: Identity  # from the token, never from the request's content
    kind: Kind | None  # the kind of traffic that the request's bytes count as
    gauge: Gauge
    account: Account | None = field(init=False)
    attached: Mapping[Kind, int] = field(default_factory=dict)  # the bytes of the downloads in the response

    def __post_init__(self) -> None:
        self.account = self.clients.account(self.caller.name) if self.kind else None
        self.gauge.begin_request(self.account.link if self.account else None)

    def charge_answer_to_open_run(self) -> None:
        """Charges the response to the current run and round, which may have changed during a wait."""
        self.kind, self.account = "polling", self.clients.account(self.caller.name)
        self.gauge.begin_answer(self.account.link if self.account else None)

    def body(self, most: int) -> bytes:
        """Reads the request's body. A body of more than `most` bytes is refused without being read."""
        request = self.request
        if request.content_length is None and "Transfer-Encoding" in request.headers:
            raise FedloadError("A body needs a Content-Length.")
        if (request.content_length or 0) > most:
            raise TooLargeError(f"This body is limited to {most:,} bytes.")
        body = request.get_data()
        if len(body) != (request.content_length or 0):
            raise FedloadError("The body is cut short.")
        return body

    def document(self, kind: type[DocumentT]) -> DocumentT:
        return parse(kind, self.body(MAX_CLIENT_BYTES if self.kind else MAX_OPERATOR_BYTES))

    def charge(self, update: int = 0) -> None:
        """Charges the bytes since the last charge. `update` is how many of them were a model update."""
        (down, up), seconds = self.gauge.take(), self.gauge.take_seconds()
        if self.account and self.kind:
            for kind, size in self.attached.items():
                sent = min(size, down)  # The response may have broken off.
                self.clients.charge(self.account, kind, 0, sent, 0)
                down -= sent
            self.clients.charge(self.account, self.kind, up - update, down, 0 if update else seconds)
            if update:
                self.clients.charge(self.account, "update", update, 0, seconds)

    def finish(self) -> None:
        """Charges the remaining bytes. Call this after the response is sent."""
        self.gauge.link = None
        if self.kind:
            self.charge()


def parse(kind: type[DocumentT], body: bytes) -> DocumentT:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise FedloadError(explain(error)[:300]) from None
