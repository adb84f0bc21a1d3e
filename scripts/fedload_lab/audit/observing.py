"""Repeating a run's first rounds, and keeping what its server received. A run itself keeps no updates."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.client.outcome import Outcome
from fedload.errors import FedloadError
from fedload.protocol.buffers import decode_weights
from fedload.protocol.plan import Plan
from fedload.protocol.tasks import Downloads, Finish, MaskedTrain, Task, Train
from fedload.updates.pipeline import decode_change
from fedload_lab.backends.simulation.clients import Clients, local_clients
from fedload_lab.backends.simulation.testbed import simulation
from fedload_lab.backends.simulation.worker import Assignment
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study

MAX_ROUNDS = 5


class Upload(NamedTuple):
    task: Train
    model: bytes
    outcome: Future[Outcome]


@dataclass
class Observations:
    plan: bytes = b""
    models: dict[int, bytes] = field(default_factory=dict)  # by the round that started from it
    uploads: dict[int, dict[str, Upload]] = field(default_factory=dict)  # by round and client
    has_enough: bool = False

    def note(self, client: str, task: Task, blobs: Downloads, outcome: Future[Outcome]) -> None:
        if isinstance(task, Train | Finish) and not self.has_enough:
            self.plan = blobs["plan"]
            self.models.setdefault(task.round, blobs["model"])
            self.has_enough = isinstance(task, Finish) or len(self.models) > MAX_ROUNDS
            if isinstance(task, Train) and not self.has_enough:
                self.uploads.setdefault(task.round, {})[client] = Upload(task, blobs["model"], outcome)

    def model(self, round: int) -> Tensor:
        return np.frombuffer(self.models[round], "<f4").copy()

    def model_after(self, round: int) -> Tensor:
        """A round that is void before any training hands out no model, and changes none."""
        return self.model(min(later for later in self.models if later > round))

    def updates(self, round: int, extra_values: int) -> dict[str, Floats]:
        """Each client's change as the server sees it. A masked one is read as the integers that it holds."""
        recipe = Plan.decode(self.plan).recipe
        found: dict[str, Floats] = {}
        is_shared = ~recipe.private_weights()
        for client, (task, model, outcome) in self.uploads[round].items():
            if (body := outcome.result().update) is None:
                continue
            start = decode_weights(model, recipe.size)[is_shared]
            if isinstance(task, MaskedTrain):
                found[client] = np.frombuffer(body, "<i4")[: len(start)].astype(np.float64)
            else:
                found[client] = decode_change(body, start, recipe.codecs, extra_values).end - start
        return found


def observe(study: Study, scratch: Path, workers: int | None) -> tuple[Observations, int]:
    """Also returns how many extra values follow the weights in an update."""
    folder, seen = RunFolder(scratch), Observations()
    folder.logs.mkdir()

    @contextmanager
    def watched() -> Iterator[Clients]:
        def start(assignments: Sequence[Assignment]) -> list[Future[Outcome]]:
            outcomes = clients.start_tasks(assignments)
            for (client, _, task, blobs), outcome in zip(assignments, outcomes, strict=True):
                seen.note(client, task, blobs, outcome)
            return outcomes

        with local_clients(study, folder, workers) as clients:
            yield clients._replace(start_tasks=start)

    with simulation(study, folder, watched) as testbed:
        run = testbed.resume(testbed.submit(study.submission("0" * 8)).id).id
        with closing(testbed.follow(run)) as progress:  # type: ignore[type-var]
            last = next(each for each in progress if seen.has_enough or each.run.has_ended)
        if not seen.has_enough:
            raise FedloadError(f"The run could not be repeated: {last.run.error}")
        return seen, testbed.record(run).opened_state().extra_values
