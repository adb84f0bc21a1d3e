"""`sim`: the server's coordinator in this process, and clients in a process pool.

Messages are encoded as for HTTP and their bodies counted. There are no headers and no idle polls.
"""

import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.client.work import Outcome
from fedload.errors import name_some
from fedload.models.cache import exported_model
from fedload.wire.operator import Artifact, Progress, RunHeader, RunRecord, Submission
from fedload.wire.reports import Report
from fedload.wire.tasks import Blob, Task, kind_of
from fedload.wire.traffic import Kind, Tally
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files
from fedload_lab.pool import worker_pool
from fedload_lab.simulated_client import SimulatedClient
from fedload_lab.study import Study
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.tokens import Identity, enroll


@contextmanager
def open_sim(study: Study, options: Options) -> Iterator[Testbed]:
    with (
        TemporaryDirectory(prefix="fedload-") as temporary,
        closing(Database(folder := Path(temporary))) as database,
        worker_pool(options.workers, folder / "workers.log") as pool,
    ):
        clients = study.roles.items()
        enroll(database, {Identity(role, name): folder / "clients" / name for name, role in clients})
        yield Simulation(
            study, Coordinator(database, exported_model, user_files=study.user_files), pool, folder
        )


class Simulation:
    def __init__(self, study: Study, coordinator: Coordinator, pool: Executor, folder: Path) -> None:
        self._study = study
        self._coordinator = coordinator
        self._pool = pool
        self._folder = folder
        self._tallies = {client: Tally() for client in study.roles}
        self._held: dict[tuple[str, Blob], str] = {}  # the hash of what each client last fetched

    def submit(self, submission: Submission) -> RunHeader:
        return self._coordinator.submit(submission)

    def follow(self, run: str) -> Iterator[Progress]:
        seen = 0
        while True:
            progress = self._coordinator.progress(run, after=seen)
            seen += len(progress.rounds)
            yield progress
            if progress.run.has_ended:
                return
            try:
                for _ in self._do_tasks():
                    yield self._coordinator.progress(run, after=seen)
            except BrokenExecutor:
                unanswered = name_some(list(self._coordinator.pending_tasks()))
                self._coordinator.cancel(run, f"A worker process died; {unanswered} did not answer.")
            self._coordinator.advance()

    def cancel(self, run: str) -> None:
        self._coordinator.cancel(run)

    def record(self, run: str) -> RunRecord:
        return self._coordinator.record(run)

    def latest(self, run: str, artifact: Artifact) -> bytes:
        return self._coordinator.latest(run, artifact)

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder / "clients", run, clients, target)

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        for log in self._folder.glob("*.log"):
            shutil.copy(log, target)

    def _do_tasks(self) -> Iterator[None]:
        tasks = self._coordinator.pending_tasks()
        bodies: dict[str, bytes] = {}  # by hash, since a step's tasks name the same few
        started = {self._start(client, task, bodies): client for client, task in tasks.items()}
        for future in as_completed(started):
            client = started.pop(future)
            self._deliver(client, tasks[client], future.result())
            yield

    def _start(self, client: str, task: Task, bodies: dict[str, bytes]) -> Future[Outcome]:
        message = task.encode()
        self._tallies[client].enter(task.run, task.round)
        self._count(client, "polling", down=len(message))
        for blob, hash in task.downloads().items():
            if hash not in bodies:
                bodies[hash] = self._coordinator.download(client, kind_of(blob), hash)
            if self._held.get((client, blob)) != hash:
                self._held[client, blob] = hash
                self._count(client, kind_of(blob), down=len(bodies[hash]))
        blobs = {blob: bodies[hash] for blob, hash in task.downloads().items()}
        study, storage = self._study, self._folder / "clients" / client
        who = SimulatedClient(
            client, study.roles[client], study.dataset.folders[client], storage, study.user_files
        )
        return self._pool.submit(who.perform, message, blobs)

    def _deliver(self, client: str, task: Task, outcome: Outcome) -> None:
        if outcome.update is not None:
            self._count(client, "update", up=len(outcome.update))
            self._coordinator.accept_update(client, task.id, outcome.update)
        message = Report(result=outcome.result, traffic=self._tallies[client].drain()).encode()
        self._count(client, "metrics", up=len(message))
        self._coordinator.accept_report(client, task.id, Report.model_validate_json(message))

    def _count(self, client: str, kind: Kind, up: int = 0, down: int = 0) -> None:
        self._tallies[client].add(kind, up, down)
        if exchange := self._coordinator.open_exchange(client, kind):
            self._coordinator.close_exchange(exchange, up, down)
