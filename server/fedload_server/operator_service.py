"""What the operator may ask of the server: to start, follow, stop and fetch runs."""

import base64
import secrets
from functools import partial

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.federation.rules import find_rule, require_valid_tables
from fedload.federation.run import open_run
from fedload.hashing import code_version
from fedload.transport.operator import (
    Artifact,
    Fleet,
    Member,
    Overview,
    Presence,
    Progress,
    RunHeader,
    RunRecord,
    Submission,
)
from fedload.user_code import describe_files, supplied_file
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError, NotFoundError
from fedload_server.tokens import VIEWER, enroll, new_token


def server_version() -> str:
    return code_version("fedload", "fedload_server")


class OperatorService:
    def __init__(self, coordinator: Coordinator, data: str | None = None) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store
        self._data = data
        self._version = server_version()

    def fleet(self) -> Fleet:
        coordinator = self._coordinator
        clients = {
            name: Member(role=role, registration=coordinator.registrations.get(name))
            for name, role in coordinator.roles().items()
        }
        return Fleet(
            server_version=self._version, user_files=describe_files(coordinator.user_files), clients=clients
        )

    def overview(self) -> Overview:
        with self._coordinator.lock:
            roles = self._coordinator.roles().items()
            return Overview(clients=tuple(self._presence(*client) for client in roles), runs=self.runs())

    def new_viewer_token(self) -> str:
        enroll(self._coordinator.database, VIEWER, token := new_token())
        return token

    def submit(self, submission: Submission) -> RunHeader:
        with self._coordinator.lock:
            id = submission.id or secrets.token_hex(4)
            if not self._store.header(id):
                self._add_run(id, submission)
                self._take_turn()
            return self._header(id)

    def stop(self, run: str) -> None:
        with self._coordinator.lock:
            if self._header(run).has_ended:
                raise ConflictError("That run has ended.")
            self._coordinator.end(run, "stopped", "The operator stopped the run.")

    def resume(self, run: str) -> RunHeader:
        """A run that is going or complete is left as it is."""
        with self._coordinator.lock:
            status = self._header(run).status
            if status == "canceled":
                raise ConflictError("That run was canceled.")
            self._coordinator.note_trouble(None)  # it returns with the next write, unless it is mended
            if status == "stopped":
                self._store.queue_again(run)
                self._take_turn()
            return self._header(run)

    def cancel(self, run: str) -> None:
        with self._coordinator.lock:
            if self._header(run).status == "complete":
                raise ConflictError("That run is complete.")
            self._coordinator.end(run, "canceled", "The operator canceled the run.")

    def runs(self) -> tuple[RunHeader, ...]:
        return self._store.headers()

    def progress(self, run: str, after: int, revision: int = -1, timeout: float = 0) -> Progress:
        """With the rounds past `after`, as soon as it may differ from `revision`."""
        coordinator = self._coordinator
        with coordinator.lock:
            if not self._header(run).has_ended:
                coordinator.wait(lambda: coordinator.revision != revision, timeout)
            progress = Progress(
                run=self._header(run),
                revision=coordinator.revision,
                trouble=coordinator.trouble,
                rounds=self._store.rounds(run, after),
            )
            if not (step := coordinator.step) or progress.run.has_ended:
                return progress
            if step.state.id != run:
                return progress.model_copy(update={"queued_behind": step.state.id})
            return progress.model_copy(
                update={
                    "ignored": step.state.ignored,
                    "stage": step.state.stage,
                    "round": step.state.round,
                    "tasks": len(step.tasks),
                    "waiting_for": tuple(step.pending),
                }
            )

    def record(self, run: str) -> RunRecord:
        with self._coordinator.lock:
            return RunRecord(
                run=self._header(run),
                state=self._store.state(run),
                rounds=self._store.rounds(run),
                traffic=self._store.traffic(run),
                reported=self._store.reported(run),
            )

    def latest(self, run: str, artifact: Artifact) -> bytes:
        with self._coordinator.lock:
            state = self._store.state(self._header(run).id)
            if not state.plan:
                raise NotFoundError(f"That run has no {artifact} yet.")
            return self._store.blob(run, getattr(state, artifact))

    def _add_run(self, id: str, submission: Submission) -> None:
        roles, user_files = self._coordinator.roles(), self._coordinator.user_files
        experiment = submission.experiment.with_setting(
            "data.path", self._data or submission.experiment.data.path
        )
        state = open_run(id, experiment, roles, submission.data)
        if state.roles != roles:
            testing = [name for name, role in roles.items() if role == "test"]
            raise ConflictError(f"data.test_clients must select the enrolled testing clients, {testing}.")
        if experiment.data.clients != "all" and set(experiment.data.clients) != set(roles):
            raise ConflictError("A run takes all enrolled clients, so data.clients must be those.")
        supplied_file(experiment.model.name, user_files)
        require_valid_tables(experiment.aggregation)
        find_rule(*experiment.aggregation.chosen, user_files)
        self._store.add_run(state, _first_model(submission))

    def _presence(self, client: str, role: Role) -> Presence:
        coordinator, step = self._coordinator, self._coordinator.step
        present = partial(Presence, name=client, role=role)
        if client not in coordinator.registrations:
            return present(state="not connected")
        if client in coordinator.offline:
            return present(state="offline")
        if step and (client in step.state.left_out or client not in step.state.enrolled):
            return present(state="left out")
        return present(state="working" if step and client in step.pending else "idle")

    def _take_turn(self) -> None:
        if not self._coordinator.step:
            self._coordinator.open_next_run()
        self._coordinator.announce()

    def _header(self, run: str) -> RunHeader:
        if header := self._store.header(run):
            return header
        raise NotFoundError("The server has no such run.")


def _first_model(submission: Submission) -> bytes:
    if submission.experiment.model.start_from and not submission.first_model:
        raise FedloadError("The server reads no run folder: send model.start_from's weights as first_model.")
    try:
        return base64.b64decode(submission.first_model or "", validate=True)
    except ValueError:
        raise FedloadError("first_model is not base64.") from None
