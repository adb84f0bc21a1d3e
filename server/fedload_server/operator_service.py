"""What the operator may ask of the server: to start, follow, stop and fetch runs."""

import secrets
from functools import partial

from fedload.basics import Role
from fedload.federation.record import RunRecord
from fedload.hashing import code_version
from fedload.protocol.operator import (
    Artifact,
    EnrolledClient,
    Fleet,
    Overview,
    Presence,
    Progress,
    RunHeader,
    Submission,
)
from fedload.user_code import describe_files
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError
from fedload_server.schedule_service import ScheduleService
from fedload_server.tokens import VIEWER, enroll, new_token


def server_version() -> str:
    return code_version("fedload", "fedload_server")


class OperatorService:
    def __init__(self, coordinator: Coordinator) -> None:
        self.schedules = ScheduleService(coordinator)
        self._coordinator = coordinator
        self._store = coordinator.store
        self._version = server_version()

    def fleet(self) -> Fleet:
        coordinator = self._coordinator
        clients = {
            name: EnrolledClient(role=role, registration=coordinator.registrations.get(name))
            for name, role in coordinator.roles().items()
        }
        return Fleet(
            server_version=self._version,
            user_files=describe_files(coordinator.admission.user_files),
            clients=clients,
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
            if not self._store.has(id):
                self._add_run(id, submission)
                self._coordinator.open_next_runs()
            return self._store.header(id)

    def stop(self, run: str) -> None:
        with self._coordinator.lock:
            if self._store.header(run).has_ended:
                raise ConflictError("That run has ended.")
            self._coordinator.end(run, "stopped", "The operator stopped the run.")

    def resume(self, run: str) -> RunHeader:
        """Queues a stopped run again. A queued, running or complete run is left as it is."""
        with self._coordinator.lock:
            status = self._store.header(run).status
            if status == "canceled":
                raise ConflictError("That run was canceled.")
            # If the disk is still failing, the next write reports the trouble again.
            self._coordinator.note_trouble(None)
            if status == "stopped":
                self._store.queue_again(run)
                self._coordinator.open_next_runs()
            return self._store.header(run)

    def cancel(self, run: str) -> None:
        with self._coordinator.lock:
            if self._store.header(run).status == "complete":
                raise ConflictError("That run is complete.")
            self._coordinator.end(run, "canceled", "The operator canceled the run.")

    def runs(self) -> tuple[RunHeader, ...]:
        return self._store.headers()

    def progress(self, run: str, after: int, revision: int = -1, timeout: float = 0) -> Progress:
        """The run's progress and its rounds past `after`. It first waits for a change since `revision`."""
        coordinator = self._coordinator
        with coordinator.lock:
            if not self._store.header(run).has_ended:
                coordinator.wait(lambda: coordinator.revision != revision, timeout)
            return self._store.progress(
                run, after, coordinator.engine, coordinator.revision, coordinator.trouble
            )

    def record(self, run: str) -> RunRecord:
        with self._coordinator.lock:
            return self._store.record(run)

    def latest(self, run: str, artifact: Artifact) -> bytes:
        with self._coordinator.lock:
            return self._store.latest(run, artifact)

    def _add_run(self, id: str, submission: Submission) -> None:
        admission = self._coordinator.admission
        run = admission.new_run(id, submission.experiment, self._coordinator.roles(), submission.data)
        schedule = self._coordinator.scheduler.schedules.active()
        if (
            admission.is_pilot
            and run.experiment.feeders.enabled
            and schedule
            and schedule.experiment.feeders.enabled
        ):
            raise ConflictError(
                f"A device gives each hour to one sum, and the schedule {schedule.id} sums them now."
            )
        self._store.add_run(
            run, submission.first_weights(), submission.first_recipe, admission.feeder_scope(id)
        )

    def _presence(self, client: str, role: Role) -> Presence:
        coordinator, engine = self._coordinator, self._coordinator.engine
        present = partial(Presence, name=client, role=role)
        if client not in coordinator.registrations:
            return present(state="not connected")
        if client in coordinator.offline:
            return present(state="offline")
        if engine and (client not in engine.run.clients or engine.run.clients[client].left_out is not None):
            return present(state="left out")
        return present(state="working" if engine and client in engine.open_rows else "idle")
