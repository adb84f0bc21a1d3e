"""What the operator may ask of the server: to start, follow, stop and fetch runs."""

import secrets
from functools import lru_cache, partial
from typing import NamedTuple

from fedload.basics import Role
from fedload.federation.record import RunRecord
from fedload.federation.state import Run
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
    Verdict,
)
from fedload.user_code import describe_files
from fedload_server.coordinator import Coordinator
from fedload_server.refusals import ConflictError
from fedload_server.schedule_service import ScheduleService
from fedload_server.tokens import VIEWER, enroll, new_token
from fedload_server.verdict import verdict_of

MAX_HEADLINES = 20
_COMMAND_FAILED = "The command that followed the run met an error, and stopped it."


def server_version() -> str:
    return code_version("fedload", "fedload_server")


class OperatorService:
    def __init__(self, coordinator: Coordinator) -> None:
        self.schedules = ScheduleService(coordinator)
        self._coordinator = coordinator
        self._store = coordinator.store
        self._version = server_version()
        self._ending = lru_cache(maxsize=4 * MAX_HEADLINES)(self._read_ending)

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
            clients, runs = tuple(self._presence(*client) for client in roles), self.runs()
            complete = [run for run in runs if run.status == "complete"][-MAX_HEADLINES:]
            schedule = max(
                reversed(self.schedules.all()), key=lambda each: each.status == "active", default=None
            )
            return Overview(
                clients=clients,
                runs=runs,
                headlines={
                    run.id: verdict.headline for run in complete if (verdict := self._ending(run).verdict)
                },
                is_pilot=self._coordinator.admission.is_pilot,
                schedule=schedule and schedule.id,
                timezone=schedule and schedule.timezone,
            )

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

    def stop(self, run: str, has_failed: bool = False) -> None:
        with self._coordinator.lock:
            if self._store.header(run).has_ended:
                raise ConflictError("That run has ended.")
            self._coordinator.end(
                run, "stopped", _COMMAND_FAILED if has_failed else "The operator stopped the run."
            )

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
            engine = coordinator.engine
            progress = self._store.progress(run, after, engine, coordinator.revision, coordinator.trouble)
            if progress.run.has_ended:
                return progress.model_copy(update=self._ending(progress.run)._asdict())
            left_out = engine.run.clients.rosters.left_out if engine and progress.stage else {}
            return progress.model_copy(update={"left_out": left_out})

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
            run, submission.first_weights(), submission.first_recipe, admission.feeder_scope(id), submission
        )

    def _presence(self, client: str, role: Role) -> Presence:
        coordinator, engine = self._coordinator, self._coordinator.engine
        contact, reason = coordinator.contacts.get(client), None
        has_task = any(lane.engine and client in lane.engine.open_rows for lane in coordinator.lanes)
        if engine:
            row = engine.run.clients.get(client)
            reason = (
                (row.left_out or coordinator.misfit(engine, client))
                if row
                else "enrolled after the run began"
            )
        present = partial(
            Presence, name=client, role=role, reason=reason, seconds_silent=contact and int(contact.silence)
        )
        if not (
            contact and contact.is_connected(client in coordinator.wakers, has_task, coordinator.call_in)
        ):
            return present(state="not connected", is_connected=False)
        if contact.is_overdue:
            return present(state="offline", is_connected=True)
        return present(state="left out" if reason else "working" if has_task else "idle", is_connected=True)

    def _read_ending(self, header: RunHeader) -> "_Ending":
        """This reads the whole run, so it is cached by the header, which changes when the run does."""
        run = self._store.of(header.id).load().run
        verdict = verdict_of(run) if isinstance(run, Run) and header.status == "complete" else None
        return _Ending(verdict, run.clients.rosters.left_out)


class _Ending(NamedTuple):
    verdict: Verdict | None
    left_out: dict[str, str]
