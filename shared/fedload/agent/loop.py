"""The client's loop: register, wait for a task, do it, and send the result. The reply holds the next task."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import requests
from pydantic import ValidationError

from fedload.agent.download_cache import DownloadCache
from fedload.agent.snapshots import Snapshots
from fedload.client.gate import release
from fedload.client.identity import Client, ClientData
from fedload.client.kept_model import InUse
from fedload.client.outcome import Outcome
from fedload.client.work import perform
from fedload.errors import FedloadError
from fedload.hashing import code_version
from fedload.privacy.policy import Policy
from fedload.protocol.envelope import Envelope
from fedload.protocol.results import Failure, InvalidResultError, Registration, Welcome
from fedload.protocol.tasks import Describe, Downloads, Finish, MakeForecast, Task, Train
from fedload.transport.connection import (
    CertificateDateError,
    Connection,
    ForeignAnswerError,
    HandshakeError,
    RefusedError,
)
from fedload.transport.long_polling import WaitLimit
from fedload.transport.retrying import retrying

log = logging.getLogger(__name__)

MAX_RETRY_SECONDS = 5.0


class UnreadableTaskError(FedloadError):
    """The server's reply holds no task, so something between the two has changed it."""


class ClientLoop:
    def __init__(
        self,
        connection: Connection,
        snapshots: Snapshots,
        make_client: Callable[[Welcome, ClientData], Client],
        storage: Path,
        policy: Policy,
    ) -> None:
        self._name_data = partial(policy.name_data, storage=storage)
        self._connection = connection
        self._snapshots = snapshots
        self._version = code_version("fedload")
        self._wait_limit = WaitLimit()
        self._has_connected = False
        self._make_client = make_client
        self._health_file = storage / "connected"
        self._health_file.unlink(missing_ok=True)
        self._cache = DownloadCache(storage / "held")
        self._is_registered = False
        self._next: Envelope | None = None  # the task that came with the last reply
        # The last task's id and outcome are kept, to send again if the server did not receive them.
        self._done: tuple[str, Outcome] | None = None
        self._last_trouble = ""

    def run_forever(self) -> NoReturn:
        """Does tasks until the server refuses the token, or the first connection cannot be trusted."""
        retry = retrying(self._note_trouble, MAX_RETRY_SECONDS)
        while True:
            retry(self._take_turn)
            self._last_trouble = ""

    def _take_turn(self) -> None:
        """Waits for a task unless one is in hand, and does it."""
        if not self._is_registered:
            self._register()
        envelope = self._next or self._receive(self._request_and_wait("GET", "/task"))
        self._next = self._serve(envelope) if envelope else None
        # A server with many clients holds no request open. It says when to call again.
        if not self._next and (seconds := self._connection.retry_after):
            self._connection.close()
            time.sleep(seconds)

    def _note_trouble(self, error: BaseException) -> bool:
        """Whether to try again. The server may have restarted, so the next try begins by registering."""
        self._is_registered, self._next = False, None
        if isinstance(error, requests.RequestException):
            self._health_file.unlink(missing_ok=True)
        if (trouble := self._describe_trouble(error)) and trouble != self._last_trouble:
            log.info("%s", trouble)
            self._last_trouble = trouble
        return bool(trouble)

    def _describe_trouble(self, error: BaseException) -> str | None:
        """The log message for a temporary error, or None for a permanent one."""
        match error:
            case ForeignAnswerError() | CertificateDateError():
                return f"trying again: {error}"
            case HandshakeError() if self._has_connected:
                return f"trying again: {error}"
            case ValidationError() | UnreadableTaskError():
                return "trying again: The answer is not fedload's. Is a proxy in between?"
            case RefusedError(status=401 | 403):
                return None
            case RefusedError() | InvalidResultError():
                return f"refused: {error}"
            case requests.RequestException():
                return f"waiting for the server.{self._connection.hint}"
            case OSError():  # The disk may be full. The task stays open until its deadline.
                return f"cannot go on: {error}"
        return None

    def _register(self) -> None:
        # The registration's bytes stay on the counter, and are charged with the next request.
        data, older = self._snapshots.latest, self._snapshots.runs_on_older_readings()
        name = self._name_data(data.data_hash)
        registration = Registration(
            version=self._version,
            data=name,
            timezone=data.readings.meter.timezone,
            snapshots=older or None,
            packed=True,
        )
        answer = self._connection.request("PUT", "/registration", registration.encode())
        self._client = self._make_client(Welcome.model_validate_json(answer), data)
        self._health_file.touch()
        self._has_connected = self._is_registered = True

    def _request_and_wait(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """Sends a long-polling request, which the server holds open until it has a task for this client."""
        limit, started = self._wait_limit, time.monotonic()
        try:
            answer = self._connection.request(method, f"{path}?wait={limit.seconds}", body)
        except (ForeignAnswerError, requests.RequestException) as error:
            if limit.note_cut(time.monotonic() - started, getattr(error, "status", None)):
                log.info("a proxy seems to cut long requests, so each now waits %d s at most", limit.seconds)
            raise
        if not (answer or self._connection.retry_after):
            limit.note_whole_wait()
        return answer

    def _work(self, envelope: Envelope) -> Outcome:
        task = envelope.task
        is_first_of_run = isinstance(task, Describe) or (
            isinstance(task, Train) and task.is_unsurveyed and not self._snapshots.has(task.run)
        )
        # A run and a daily forecast each begin with the readings as they are now.
        if is_first_of_run or isinstance(task, MakeForecast):
            try:
                self._snapshots.take(task.run) if is_first_of_run else self._snapshots.reread()
            except (FedloadError, FileNotFoundError, PermissionError) as error:
                log.error("%s", error)  # The text may quote a reading, so it stays in the client's log.
                failure = Failure(message="cannot read its readings; see the client's log.")
                return release(task, Outcome(failure), self._client.policy)
            if self._snapshots.latest is not self._client.data:
                self._register()
        blobs = self._cache.fetch(envelope, lambda path: self._connection.request("GET", path))
        outcome = perform(task, replace(self._client, data=self._snapshots.of(task.run)), blobs)
        if isinstance(task, Finish | MakeForecast) and not isinstance(outcome.result, Failure):
            self._note_in_use(task, blobs)
        return outcome

    def _note_in_use(self, task: Task, blobs: Downloads) -> None:
        """Lets `fedload forecast` work from the state folder alone."""
        client = self._client
        InUse(
            run=task.downloads_of,
            plan=blobs["plan"],
            global_model=blobs.get("global_model", b""),
            client=client.name,
            readings=self._snapshots.live.absolute(),
            user_files=tuple(file.absolute() for file in client.user_files),
        ).write(client.storage)

    def _serve(self, envelope: Envelope) -> Envelope | None:
        task = envelope.task
        if not self._done or self._done[0] != task.id:
            self._done = task.id, self._work(envelope)
            log.info("%s", self._done[1].describe(task))
        outcome = self._done[1]
        # A failure is not kept, since a resumed run may ask again after the cause is fixed.
        if isinstance(outcome.result, Failure):
            self._done = None
        return outcome.deliver(partial(self._send, task))

    def _send(self, task: Task, outcome: Outcome) -> Envelope | None:
        self._cache.count(*self._connection.counter.take())
        route, body = outcome.message(self._cache.save_counts())
        request = self._connection.request if task.may_end_run else self._request_and_wait
        try:
            answer = request("PUT", f"/tasks/{task.id}/{route}", body)
        except RefusedError as refusal:
            # A 413 refuses the result even if a proxy sent it, but a proxy's 400 may have any cause.
            if refusal.status not in ((413,) if isinstance(refusal, ForeignAnswerError) else (400, 413)):
                raise
            log.info("refused: %s", refusal)
            raise InvalidResultError(str(refusal)) from None
        # Only the sent bytes are counted here, since the response may hold a task of another run.
        self._cache.count(self._connection.counter.sent, 0)
        self._connection.counter.sent = 0
        return self._receive(answer)

    def _receive(self, answer: bytes) -> Envelope | None:
        try:
            envelope = Envelope.decode(answer) if answer else None
        except FedloadError:
            raise UnreadableTaskError from None
        if envelope:
            self._cache.enter(envelope.task.run)
        self._cache.count(*self._connection.counter.take())
        return envelope
