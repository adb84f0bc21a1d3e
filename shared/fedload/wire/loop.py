"""A client's life: register, poll for a task, do it, report, and poll again."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import requests

from fedload.client.identity import Client
from fedload.client.work import Outcome, perform
from fedload.errors import FedloadError
from fedload.hashing import sha256
from fedload.wire.connection import Connection, RefusedError
from fedload.wire.reports import Registration, Report
from fedload.wire.tasks import POLL_ANSWER, Blob, Task, Wait, kind_of
from fedload.wire.traffic import Kind, Tally

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 5.0


class ClientLoop:
    def __init__(
        self,
        connection: Connection,
        registration: Registration,
        make_client: Callable[[str], Client],
        health_file: Path,
    ) -> None:
        self._connection = connection
        self._registration = registration
        self._make_client = make_client
        self._health_file = health_file
        self._tally = Tally()
        self._run = ""
        self._held: dict[Blob, bytes] = {}

    def run_forever(self) -> NoReturn:
        delay = FIRST_RETRY_SECONDS
        while True:
            try:
                client = self._register()
                while True:
                    self._serve_one_poll(client)
                    delay = FIRST_RETRY_SECONDS
            except RefusedError as refusal:
                if refusal.status in (401, 403):
                    raise
                log.info("refused: %s", refusal)
            except requests.RequestException:
                self._health_file.unlink(missing_ok=True)
                if delay == FIRST_RETRY_SECONDS:
                    log.info("waiting for the server")
            time.sleep(delay)
            delay = min(2 * delay, LONGEST_RETRY_SECONDS)

    def _register(self) -> Client:
        # Its bytes stay on the counter, and both sides charge them with the first poll.
        answer = self._connection.request("PUT", "/registration", self._registration.encode())
        self._health_file.touch()
        return self._make_client(json.loads(answer)["client"])

    def _serve_one_poll(self, client: Client) -> None:
        answer = self._connection.request("GET", "/task")
        counts = self._connection.counter.take()
        if not answer:  # no run is open, so none is charged
            return
        task = POLL_ANSWER.validate_json(answer)
        self._tally.enter(task.run, task.round)
        self._tally.add("polling", *counts)
        if isinstance(task, Wait):
            return
        started = time.monotonic()
        outcome = perform(task, client, self._download(task))
        self._deliver(task, outcome)
        log.info("%s  %.1f s", outcome.describe(task), time.monotonic() - started)

    def _download(self, task: Task) -> dict[Blob, bytes]:
        if task.run != self._run:  # each run pays for its own plan and models
            self._run, self._held = task.run, {}
        for blob, wanted in task.downloads().items():
            if sha256(self._held.get(blob, b"")) != wanted:
                self._held[blob] = self._exchange(kind_of(blob), "GET", f"/{kind_of(blob)}s/{wanted}")
                if sha256(self._held[blob]) != wanted:
                    raise FedloadError(f"The server sent a {blob} that does not match its hash.")
        return self._held

    def _deliver(self, task: Task, outcome: Outcome) -> None:
        if outcome.update is not None:
            self._exchange("update", "PUT", f"/tasks/{task.id}/update", outcome.update)
        report = Report(result=outcome.result, traffic=self._tally.drain())
        self._exchange("metrics", "PUT", f"/tasks/{task.id}/report", report.encode())

    def _exchange(self, kind: Kind, method: str, path: str, body: bytes | None = None) -> bytes:
        try:
            return self._connection.request(method, path, body)
        finally:
            self._tally.add(kind, *self._connection.counter.take())
