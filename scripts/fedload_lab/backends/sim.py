"""`sim`: the server's coordinator in this process, and clients in a process pool.

Messages are encoded as for HTTP and their bodies counted. There are no headers, and nothing waits.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing, contextmanager
from pathlib import Path

from fedload.client.work import Outcome
from fedload.errors import FedloadError
from fedload.models.cache import exported_model
from fedload.wire.operator import Progress, RunHeader
from fedload.wire.reports import Report
from fedload.wire.tasks import Blob, Task, kind_of
from fedload.wire.traffic import Kind
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files
from fedload_lab.pool import worker_pool
from fedload_lab.run_folder import RunFolder
from fedload_lab.simulated_client import SimulatedClient
from fedload_lab.study import Study
from fedload_server.client_desk import ClientDesk
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.operator_desk import OperatorDesk
from fedload_server.refusals import StorageError
from fedload_server.step import OpenStep
from fedload_server.tokens import Identity, enroll_only, new_token

MOST_DEATHS = 3  # of workers, in one step


@contextmanager
def open_sim(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    with closing(Database(folder.state / "server")) as database:
        enroll_only(database, {Identity(role, name): new_token() for name, role in study.roles.items()})
        # The clock stands still: only the time that an experiment simulates can miss a deadline.
        coordinator = Coordinator(database, exported_model, study.user_files, clock=lambda: 0)
        yield Simulation(study, coordinator, folder, options)


class Simulation(OperatorDesk):
    def __init__(self, study: Study, coordinator: Coordinator, folder: RunFolder, options: Options) -> None:
        super().__init__(coordinator)
        self._study = study
        self._clients = ClientDesk(coordinator)
        self._folder = folder
        self._options = options
        self._counts = dict.fromkeys(study.roles, (0, 0))
        self._held: dict[tuple[str, Blob], str] = {}  # the hash of what each client last fetched
        self._rounds_seen = 0

    def follow(self, run: str) -> Iterator[Progress]:
        deaths: list[OpenStep | None] = []
        yield self._news(run)
        while self._coordinator.step:
            try:
                with worker_pool(self._options.workers, self._folder.logs / "workers.log") as pool:
                    while step := self._coordinator.step:
                        for _ in self._do_tasks(step, pool):
                            yield self._news(run)
                        self._coordinator.close_step()
                        yield self._news(run)
            except BrokenExecutor:
                deaths.append(self._coordinator.step)
                if deaths.count(self._coordinator.step) == MOST_DEATHS:
                    raise FedloadError("The worker processes keep dying. Try fewer --workers.") from None

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder.state / "clients", run, clients, target)

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        pass

    def _news(self, run: str) -> Progress:
        progress = self.progress(run, after=self._rounds_seen)
        self._rounds_seen += len(progress.rounds)
        return progress

    def _do_tasks(self, step: OpenStep, pool: Executor) -> Iterator[None]:
        bodies: dict[str, bytes] = {}  # by hash, since a step's tasks name the same few
        started = {self._start(pool, client, task, bodies): client for client, task in step.pending.items()}
        for future in as_completed(started):
            client, outcome = started.pop(future), future.result()
            try:
                self._deliver(step, client, outcome)
            except StorageError:
                raise
            except FedloadError as refusal:
                self._deliver(step, client, outcome.refused(str(refusal)))
            yield

    def _start(self, pool: Executor, client: str, task: Task, bodies: dict[str, bytes]) -> Future[Outcome]:
        message = task.encode()
        self._count(client, "polling", down=len(message))
        for blob, hash in task.downloads().items():
            if hash not in bodies:
                bodies[hash] = self._clients.download(client, kind_of(blob), hash)
            if self._held.get((client, blob)) != hash:
                self._held[client, blob] = hash
                self._count(client, kind_of(blob), down=len(bodies[hash]))
        blobs = {blob: bodies[hash] for blob, hash in task.downloads().items()}
        study, storage = self._study, self._folder.state / "clients" / client
        who = SimulatedClient(
            client, study.roles[client], study.dataset.folders[client], storage, study.user_files
        )
        return pool.submit(who.perform, message, blobs)

    def _deliver(self, step: OpenStep, client: str, outcome: Outcome) -> None:
        message, update = outcome.message(self._counts[client]), len(outcome.update or b"")
        self._count(client, "metrics", up=len(message.body) - update)
        self._count(client, "update", up=update)
        if step.delay(client) < step.state.experiment.training.deadline:
            report = Report(result=outcome.result, seconds=outcome.seconds, bytes=self._counts[client])
            self._clients.accept(client, step.tasks[client].id, report, outcome.update)

    def _count(self, client: str, kind: Kind, up: int = 0, down: int = 0) -> None:
        if (up or down) and (account := self._clients.account(client)):
            self._clients.charge(account, client, kind, up, down)
            self._counts[client] = self._counts[client][0] + up, self._counts[client][1] + down
