"""The operator's side of the REST API, over whatever carries a request."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from urllib.parse import quote

from fedload.errors import FedloadError
from fedload.federation.record import RunRecord
from fedload.protocol.operator import Artifact, Fleet, LivePage, Progress, RunHeader, RunList, Submission
from fedload.protocol.schedule import (
    DayList,
    DayLog,
    FeederList,
    FeederStatus,
    Schedule,
    ScheduleList,
    ScheduleRequest,
)
from fedload.transport.retrying import retrying
from fedload_server.relay import UNREACHABLE

PATIENCE_SECONDS = 60  # The server may be starting, or restarting.
MAX_RETRY_SECONDS = 0.4


class UnreachableError(FedloadError):
    pass


class Operator(ABC):
    hint = ""  # a sentence on why the server may not answer

    @abstractmethod
    def send(self, method: str, path: str, body: str | None) -> tuple[int, bytes]:
        """Sends one request. Returns the status, which may be UNREACHABLE, and the body."""

    def fleet(self, patience: float = PATIENCE_SECONDS) -> Fleet:
        return Fleet.model_validate_json(self._request("GET", "/clients", patience=patience))

    def runs(self) -> tuple[RunHeader, ...]:
        return RunList.model_validate_json(self._request("GET", "/runs")).runs

    def live_page(self) -> str:
        return LivePage.model_validate_json(self._request("POST", "/live", patience=5)).path

    def submit(self, submission: Submission) -> RunHeader:
        assert submission.id  # The id makes it safe to send the request again.
        return RunHeader.model_validate_json(self._request("POST", "/runs", submission.encode().decode()))

    def resume(self, run: str) -> RunHeader:
        return RunHeader.model_validate_json(self._request("POST", f"/runs/{run}/resume"))

    def stop(self, run: str, has_failed: bool = False) -> None:
        self._request("POST", f"/runs/{run}/stop{'?failed=1' * has_failed}", patience=0)

    def follow(self, run: str) -> Iterator[Progress]:
        seen, since = 0, ""
        while True:
            progress = Progress.model_validate_json(self._request("GET", f"/runs/{run}?after={seen}{since}"))
            seen, since = seen + len(progress.rounds), f"&revision={progress.revision}"
            yield progress
            if progress.run.has_ended:
                return
            time.sleep(0.1)  # A large fleet's progress changes faster than anyone can read it.

    def idle_workers(self) -> None:
        """A server's clients are programs of their own, which do no other work."""
        return

    def cancel(self, run: str) -> None:
        self._request("POST", f"/runs/{run}/cancel", patience=3)

    def record(self, run: str) -> RunRecord:
        return RunRecord.model_validate_json(self._request("GET", f"/runs/{run}/record"))

    def latest(self, run: str, artifact: Artifact) -> bytes:
        return self._request("GET", f"/runs/{run}/{artifact}")

    def create_schedule(self, request: ScheduleRequest) -> Schedule:
        return Schedule.model_validate_json(self._request("POST", "/schedules", request.encode().decode()))

    def schedules(self) -> tuple[Schedule, ...]:
        return ScheduleList.model_validate_json(self._request("GET", "/schedules", patience=3)).schedules

    def days(self, schedule: str, count: int = 7) -> tuple[DayLog, ...]:
        return DayList.model_validate_json(
            self._request("GET", f"/schedules/{schedule}/days?count={count}")
        ).days

    def feeders(self, schedule: str) -> tuple[FeederStatus, ...]:
        return FeederList.model_validate_json(self._request("GET", f"/schedules/{schedule}/feeders")).feeders

    def restore_model(self, schedule: str) -> Schedule:
        # A second request would swap the models back, so a lost one is not sent again.
        path = f"/schedules/{quote(schedule, safe='')}/restore"
        return Schedule.model_validate_json(self._request("POST", path, patience=0))

    def end_schedule(self, schedule: str) -> Schedule:
        path = f"/schedules/{quote(schedule, safe='')}/end"
        return Schedule.model_validate_json(self._request("POST", path, patience=3))

    def _request(
        self, method: str, path: str, body: str | None = None, patience: float = PATIENCE_SECONDS
    ) -> bytes:
        retry = retrying(lambda error: isinstance(error, UnreachableError), MAX_RETRY_SECONDS, patience)
        return retry(self._request_once, method, f"/v1{path}", body)

    def _request_once(self, method: str, path: str, body: str | None) -> bytes:
        status, content = self.send(method, path, body)
        if status == UNREACHABLE:
            raise UnreachableError(f"The server does not answer.{self.hint}")
        if status >= 300:
            raise FedloadError(json.loads(content)["error"])
        return content
