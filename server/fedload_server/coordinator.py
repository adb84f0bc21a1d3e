"""Drives runs one after another: hands out tasks, takes answers, and commits each step.

It knows nothing of HTTP. The routes call it from many threads, and the `sim` back end from one.
"""

import base64
import logging
import secrets
import threading
from collections.abc import Callable
from functools import partial

from fedload.errors import FedloadError
from fedload.federation.rules import find_rule
from fedload.federation.run import Exporter, Tools, advance, open_run
from fedload.hashing import code_version
from fedload.user_code import UserFiles, describe_files, supplied_file
from fedload.wire.operator import Artifact, Fleet, Member, Progress, RunHeader, RunRecord, Submission
from fedload.wire.reports import Registration, Report
from fedload.wire.tasks import Task, Wait, kind_of
from fedload.wire.traffic import Kind
from fedload_server.database import Database
from fedload_server.refusals import ConflictError, ForbiddenError, NotFoundError
from fedload_server.step import Exchange, OpenStep
from fedload_server.store import Store
from fedload_server.tokens import enrolled_roles

log = logging.getLogger(__name__)


class Coordinator:
    def __init__(
        self, database: Database, export: Exporter, data: str | None = None, user_files: UserFiles = ()
    ) -> None:
        self._roles = partial(enrolled_roles, database)
        self._store = Store(database)
        self._export = export
        self._data = data
        self._user_files = user_files
        self._version = server_version()
        self._registrations: dict[str, Registration] = {}
        self._step: OpenStep | None = None
        self._revision = 0
        self._closing = False
        self._lock = threading.RLock()
        # Apart, so that an answer wakes the driver and the operator but not a whole polling fleet.
        self._new_tasks = threading.Condition(self._lock)
        self._changed = threading.Condition(self._lock)
        with self._lock:
            self._open_next_run()

    # The operator's side

    def fleet(self) -> Fleet:
        clients = {
            name: Member(role=role, registration=self._registrations.get(name))
            for name, role in self._roles().items()
        }
        return Fleet(
            server_version=self._version, user_files=describe_files(self._user_files), clients=clients
        )

    def submit(self, submission: Submission) -> RunHeader:
        roles = self._roles()
        experiment = submission.experiment.with_setting(
            "data.path", self._data or submission.experiment.data.path
        )
        state = open_run(secrets.token_hex(4), experiment, roles, submission.data)
        if state.roles != roles:
            testing = [name for name, role in roles.items() if role == "test"]
            raise ConflictError(f"data.test_clients must select the enrolled testing clients, {testing}.")
        if experiment.data.clients != "all" and set(experiment.data.clients) != set(roles):
            raise ConflictError("A run takes all enrolled clients, so data.clients must be those.")
        supplied_file(experiment.model.name, self._user_files)
        find_rule(*experiment.aggregation.chosen, self._user_files)
        first_model = _first_model(submission)
        with self._lock:
            self._store.add_run(state, first_model)
            if not self._step:
                self._open_next_run()
            return self._header(state.id)

    def cancel(self, run: str, reason: str = "The operator canceled the run.") -> None:
        with self._lock:
            if self._header(run).has_ended:
                raise ConflictError("That run has ended.")
            self._fail(run, reason)

    def runs(self) -> list[RunHeader]:
        return self._store.headers()

    def progress(self, run: str, after: int, revision: int = -1, timeout: float = 0) -> Progress:
        """With the rounds past `after`, as soon as it may differ from `revision`."""
        with self._lock:
            if not self._header(run).has_ended:
                self._wait(self._changed, lambda: self._revision != revision, timeout)
            progress = Progress(
                run=self._header(run), revision=self._revision, rounds=self._store.rounds(run, after)
            )
            if not (step := self._step) or progress.run.has_ended:
                return progress
            if step.state.id != run:
                return progress.model_copy(update={"queued_behind": step.state.id})
            return progress.model_copy(
                update={
                    "stage": step.state.stage,
                    "round": step.state.round,
                    "tasks": len(step.tasks),
                    "waiting_for": tuple(step.pending),
                }
            )

    def record(self, run: str) -> RunRecord:
        with self._lock:
            return RunRecord(
                run=self._header(run),
                state=self._store.state(run),
                rounds=self._store.rounds(run),
                traffic=self._store.traffic(run),
            )

    def latest(self, run: str, artifact: Artifact) -> bytes:
        with self._lock:
            state = self._store.state(self._header(run).id)
            if not state.plan:
                raise NotFoundError(f"That run has no {artifact} yet.")
            return self._store.blob(run, getattr(state, artifact))

    # The clients' side

    def register(self, client: str, registration: Registration) -> None:
        role = self._roles().get(client)
        if registration.role != role:
            raise ForbiddenError(f"This token is for a {role}ing client.")
        with self._lock:
            self._registrations[client] = registration
            state = self._step.state if self._step else None
            if state and state.data.get(client, registration.data) != registration.data:
                self._fail(state.id, f"{client} does not hold the readings that the run is for.")

    def poll(self, client: str, timeout: float) -> tuple[Task | Wait, Exchange] | None:
        """None where no run is open for the client."""
        with self._lock:
            if client not in self._registrations:
                raise ConflictError("Register first.")
            self._wait(self._new_tasks, lambda: bool(self._step and client in self._step.pending), timeout)
            exchange = self.open_exchange(client, "polling")
            return (exchange.step.answer_to_poll(client), exchange) if exchange else None

    def pending_tasks(self) -> dict[str, Task]:
        with self._lock:
            return dict(self._step.pending) if self._step else {}

    def download(self, client: str, kind: Kind, hash: str) -> bytes:
        with self._lock:
            task = self._step.pending.get(client) if self._step else None
            if not task or (kind, hash) not in [
                (kind_of(blob), named) for blob, named in task.downloads().items()
            ]:
                raise NotFoundError(f"This client's task names no such {kind}.")
            return self._store.blob(task.run, hash)

    def update_size(self, client: str, task: str) -> int:
        """Known before a byte of the update is read."""
        with self._lock:
            step = self._current_step()
            step.open_task(client, task)
            return 4 * step.state.update_length

    def accept_update(self, client: str, task: str, body: bytes) -> None:
        with self._lock:
            self._current_step().hold_update(client, task, body)

    def accept_report(self, client: str, task: str, report: Report) -> None:
        with self._lock:
            step = self._current_step()
            step.check_report(client, task, report)
            self._store.add_answer(step.state.id, client, report, step.updates.get(client))
            step.mark_answered(client)
            if report.result.kind == "failure":  # the run is lost, so nobody else is waited for
                step.pending.clear()
            self._announce()

    def open_exchange(self, client: str, kind: Kind) -> Exchange | None:
        with self._lock:
            if not self._step or client not in self._step.state.roles:
                return None
            self._step.open_exchanges += 1
            return Exchange(self._step, client, kind)

    def close_exchange(self, exchange: Exchange, up: int, down: int) -> None:
        step, client, kind = exchange
        with self._lock:
            step.open_exchanges -= 1
            self._store.charge(step.state.id, step.state.round, client, kind, up, down)
            if step.is_complete():
                self._changed.notify_all()

    # Moving on

    def drive(self) -> None:
        """Until `close`, on a thread of its own."""
        while not self._closing:
            with self._lock:
                self._wait(self._changed, lambda: bool(self._step and self._step.is_complete()), 0.5)
                if not (step := self._step):
                    continue
                if obstacle := step.lateness() or self._enrollment_change(step):
                    self._fail(step.state.id, obstacle)
            self.advance()

    def advance(self) -> None:
        """Close the open step, if it is complete."""
        with self._lock:
            if self._closing or not (step := self._step) or not step.is_complete():
                return
        run = step.state.id
        try:
            # Outside the lock: building a plan takes seconds, and the API must keep answering.
            tools = Tools(partial(self._store.blob, run), self._export, self._user_files)
            transition = advance(step.state, self._store.answers(run), tools)
            with self._lock:
                if self._step is not step:  # canceled meanwhile
                    return
                round_log = None
                if closed := transition.closed_round:
                    round_log = step.round_log(closed, self._store.round_bytes(run, step.state.round))
                self._store.commit(transition, round_log)
                if round_log:
                    log.info("%s", round_log)
                if transition.state.stage == "done":
                    log.info("run %s is complete; `fedload collect` writes its tables", run)
                    self._open_next_run()
                elif transition.state.round == step.state.round:
                    self._open(OpenStep(transition.state, round_started=step.round_started))
                else:
                    self._open(OpenStep(transition.state))
        except Exception as error:
            if not isinstance(error, FedloadError):
                log.exception("run %s could not advance", run)
            with self._lock:
                if self._step is step:
                    self._fail(run, str(error))

    def close(self) -> None:
        """Release every long poll, so that the server can stop at once."""
        with self._lock:
            self._closing = True
            self._new_tasks.notify_all()
            self._changed.notify_all()

    def _enrollment_change(self, step: OpenStep) -> str | None:
        roles = self._roles()
        gone = next((name for name in step.pending if roles.get(name) != step.state.roles[name]), None)
        return gone and f"{gone} has left the testbed, or changed its role."

    def _fail(self, run: str, reason: str) -> None:
        self._store.fail(run, reason)
        log.error("run %s failed: %s", run, reason)
        if self._step and self._step.state.id == run:
            self._open_next_run()
        self._announce()

    def _open_next_run(self) -> None:
        state = self._store.start_next_run()
        if state:
            log.info("run %s is under way, with %d clients", state.id, len(state.roles))
        self._open(OpenStep(state, self._store.answered(state.id)) if state else None)

    def _open(self, step: OpenStep | None) -> None:
        self._step = step
        self._new_tasks.notify_all()
        self._announce()

    def _announce(self) -> None:
        self._revision += 1
        self._changed.notify_all()

    def _wait(self, condition: threading.Condition, done: Callable[[], bool], timeout: float) -> None:
        condition.wait_for(lambda: self._closing or done(), timeout)

    def _current_step(self) -> OpenStep:
        if not self._step:
            raise ConflictError("No run is under way.")
        return self._step

    def _header(self, run: str) -> RunHeader:
        if header := self._store.header(run):
            return header
        raise NotFoundError("There is no such run.")


def server_version() -> str:
    return code_version("fedload", "fedload_server")


def _first_model(submission: Submission) -> bytes:
    if submission.experiment.model.start_from and not submission.first_model:
        raise FedloadError("The server reads no run folder: send model.start_from's weights as first_model.")
    try:
        return base64.b64decode(submission.first_model or "", validate=True)
    except ValueError:
        raise FedloadError("first_model is not base64.") from None
