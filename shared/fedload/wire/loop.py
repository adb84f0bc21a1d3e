"""A client's life: register, wait for a task, do it, and send the result, whose answer is the next task."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import requests

from fedload.client.identity import Client
from fedload.client.work import Outcome, perform
from fedload.wire import LONGEST_WAIT_SECONDS
from fedload.wire.connection import Connection, RefusedError
from fedload.wire.holdings import Holdings
from fedload.wire.reports import Failure, Registration, Welcome
from fedload.wire.tasks import TASK, Task

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 5.0
_WAIT = f"?wait={LONGEST_WAIT_SECONDS}"


class ClientLoop:
    def __init__(
        self,
        connection: Connection,
        registration: Registration,
        make_client: Callable[[Welcome], Client],
        storage: Path,
    ) -> None:
        self._connection = connection
        self._registration = registration
        self._make_client = make_client
        self._health_file = storage / "connected"
        self._health_file.unlink(missing_ok=True)
        self._holdings = Holdings(storage / "held")
        self._done: tuple[str, Outcome] | None = None  # to send again, should the server not have it

    def run_forever(self) -> NoReturn:
        """Only a token or a certificate that will not do ends it."""
        delay, last_trouble = FIRST_RETRY_SECONDS, ""
        while True:
            try:
                client, task = self._register(), None
                while True:
                    task = self._serve(task, client) if task else self._wait()
                    delay, last_trouble = FIRST_RETRY_SECONDS, ""
            except RefusedError as refusal:
                if refusal.status in (401, 403):
                    raise
                trouble = f"refused: {refusal}"
            except requests.RequestException:
                self._health_file.unlink(missing_ok=True)
                trouble = f"waiting for the server.{self._connection.hint}"
            except OSError as error:  # such as a full disk. The task stays open until its deadline
                trouble = f"cannot go on: {error}"
            if trouble != last_trouble:
                log.info("%s", last_trouble := trouble)
            time.sleep(delay)
            delay = min(2 * delay, LONGEST_RETRY_SECONDS)

    def _register(self) -> Client:
        # Its bytes stay on the counter, and are charged with the next request.
        answer = self._connection.request("PUT", "/registration", self._registration.encode())
        self._health_file.touch()
        return self._make_client(Welcome.model_validate_json(answer))

    def _wait(self) -> Task | None:
        return self._receive(self._connection.request("GET", f"/task{_WAIT}"))

    def _serve(self, task: Task, client: Client) -> Task | None:
        if not self._done or self._done[0] != task.id:
            blobs = self._holdings.fetch(task, lambda path: self._connection.request("GET", path))
            self._done = task.id, perform(task, client, blobs)
            log.info("%s", self._done[1].describe(task))
        outcome = self._done[1]
        if isinstance(outcome.result, Failure):  # a resumed run may ask again, when the cause is mended
            self._done = None
        try:
            return self._deliver(task, outcome)
        except RefusedError as refusal:
            if refusal.status not in (400, 413):
                raise
            log.info("refused: %s", refusal)
            return self._deliver(task, outcome.refused(str(refusal)))  # so that nobody waits for it

    def _deliver(self, task: Task, outcome: Outcome) -> Task | None:
        self._holdings.count(*self._connection.counter.take())
        route, body, headers = outcome.message(self._holdings.save_counts())
        wait = "" if task.kind == "finish" else _WAIT
        answer = self._connection.request("PUT", f"/tasks/{task.id}/{route}{wait}", body, headers)
        self._holdings.count(self._connection.counter.sent, 0)  # the answer may be another run's
        self._connection.counter.sent = 0
        return self._receive(answer)

    def _receive(self, answer: bytes) -> Task | None:
        if task := TASK.validate_json(answer) if answer else None:
            self._holdings.enter(task.run)
        self._holdings.count(*self._connection.counter.take())
        return task
