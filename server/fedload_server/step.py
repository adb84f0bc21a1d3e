"""The step of a run that is open for answers."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from fedload.errors import FedloadError, name_some
from fedload.federation.run import ClosedRound, task_id, tasks_due
from fedload.federation.state import RunState
from fedload.wire.buffers import decode_weights
from fedload.wire.operator import ClientRound, RoundLog
from fedload.wire.reports import Report
from fedload.wire.tasks import Task, Wait
from fedload.wire.traffic import Kind
from fedload_server.refusals import ConflictError


class Exchange(NamedTuple):
    """A request and its response, whose bytes are charged once both have crossed the socket."""

    step: "OpenStep"
    client: str
    kind: Kind


@dataclass(eq=False)
class OpenStep:
    state: RunState
    answered: set[str] = field(default_factory=set)
    round_started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.tasks = tasks_due(self.state)
        self.pending = {name: task for name, task in self.tasks.items() if name not in self.answered}
        self.updates: dict[str, bytes] = {}  # each waits here for its client's report
        self.open_exchanges = 0
        self.deadline = time.monotonic() + self.state.experiment.training.deadline

    def is_complete(self) -> bool:
        """Only once the last response is sent, so that a round's line holds all of its bytes."""
        return not self.pending and (not self.open_exchanges or time.monotonic() > self.deadline)

    def lateness(self) -> str | None:
        if not self.pending or time.monotonic() < self.deadline:
            return None
        where = f" in round {self.state.round}" if self.state.stage in ("train", "evaluate") else ""
        return (
            f"{name_some(list(self.pending))} did not answer the {self.state.stage} task{where} within "
            f"{self.state.experiment.training.deadline:g} s (training.deadline)."
        )

    def answer_to_poll(self, client: str) -> Task | Wait:
        return self.pending.get(client) or Wait(id=task_id(self.state), round=self.state.round)

    def open_task(self, client: str, id: str) -> Task:
        task = self.pending.get(client)
        if task is None or task.id != id:
            raise ConflictError("That task is not open for this client.")
        return task

    def hold_update(self, client: str, id: str, body: bytes) -> None:
        if self.open_task(client, id).kind != "train":
            raise ConflictError("That task takes no update.")
        decode_weights(body, self.state.update_length)
        self.updates[client] = body

    def check_report(self, client: str, id: str, report: Report) -> None:
        kind = report.result.kind
        if kind not in (self.open_task(client, id).kind, "failure"):
            raise FedloadError(f"A {self.state.stage} task does not take a {kind} result.")
        if kind == "train" and client not in self.updates:
            raise ConflictError("The update must come before its report.")

    def mark_answered(self, client: str) -> None:
        self.answered.add(client)
        del self.pending[client]
        self.updates.pop(client, None)

    def round_log(self, closed: ClosedRound, traffic: dict[str, tuple[int, int]]) -> RoundLog:
        state = self.state
        trained = {client: state.trained[client] for client in state.cohort}
        by_client = {
            client: ClientRound(
                samples=state.surveys[client].train if client in trained else None,
                loss=trained[client].loss if client in trained else None,
                shap_seconds=trained[client].shap_seconds if client in trained else None,
                cluster=state.cluster_of.get(client),
                rmse=closed.rmse_by_client.get(client),
                bytes_up=up,
                bytes_down=down,
            )
            for client, (up, down) in traffic.items()
        }
        return RoundLog(
            round=state.round,
            clients=state.cohort,
            rmse=round(closed.rmse, 7),
            unit=state.unit,
            bytes_up=sum(up for up, _ in traffic.values()),
            bytes_down=sum(down for _, down in traffic.values()),
            seconds=round(time.monotonic() - self.round_started, 3),
            aggregation=state.cost,
            model_sha256=state.models_sha256,
            by_client=by_client,
        )
