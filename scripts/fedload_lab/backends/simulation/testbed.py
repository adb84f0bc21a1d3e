"""`sim`: the server's coordinator in this process, and clients in a process pool."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

from fedload.client.work import Outcome
from fedload.errors import FedloadError
from fedload.models.cache import exported_model
from fedload.protocol.results import Report
from fedload.protocol.tasks import Blob, Task
from fedload.transport.operator import Progress, RunHeader
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files, local_client_errors
from fedload_lab.backends.simulation.network import SimulatedNetwork
from fedload_lab.backends.simulation.sticky_pool import sticky_pool
from fedload_lab.backends.simulation.worker import SimulatedClient
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_server.client_service import ClientService
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.operator_service import OperatorService
from fedload_server.refusals import StorageError
from fedload_server.step import OpenStep
from fedload_server.tokens import Identity, enroll_only, new_token

MAX_WORKER_CRASHES = 3  # of workers, in one step


Start: TypeAlias = Callable[[str, Task, dict[Blob, bytes]], Future[Outcome]]  # a client's task
Workers: TypeAlias = Callable[[], AbstractContextManager[Start]]


def open_sim(study: Study, folder: RunFolder, options: Options) -> AbstractContextManager[Testbed]:
    @contextmanager
    def workers() -> Iterator[Start]:
        def start(client: str, task: Task, blobs: dict[Blob, bytes]) -> Future[Outcome]:
            readings, storage = study.dataset.folders[client], folder.client_states / client
            who = SimulatedClient(client, study.roles[client], readings, storage, study.user_files)
            return pool.submit(client, partial(who.perform, task.encode(), blobs))

        with sticky_pool(options.workers, folder.logs / "workers.log") as pool:
            yield start

    return simulation(study, folder, workers)


@contextmanager
def simulation(study: Study, folder: RunFolder, workers: Workers) -> Iterator[Testbed]:
    with closing(Database(folder.server_state)) as database:
        enroll_only(database, {Identity(role, name): new_token() for name, role in study.roles.items()})
        yield Simulation(study, database, folder, workers)


class SimulatedClock:
    """It moves between steps, by as long as the slowest client would have taken."""

    now = 0.0


class Simulation(OperatorService):
    def __init__(self, study: Study, database: Database, folder: RunFolder, workers: Workers) -> None:
        self._clock = SimulatedClock()
        coordinator = Coordinator(database, exported_model, study.user_files, lambda: self._clock.now)
        super().__init__(coordinator)
        self._clients = ClientService(coordinator)
        self._folder = folder
        self._workers = workers
        self._network = SimulatedNetwork(self._clients, folder.state / "network.json")
        self._rounds_seen = 0

    def follow(self, run: str) -> Iterator[Progress]:
        deaths: list[OpenStep | None] = []
        yield self._news(run)
        while self._coordinator.step:
            try:
                with self._workers() as start:
                    while step := self._coordinator.step:
                        for _ in self._do_tasks(step, start):
                            yield self._news(run)
                        self._coordinator.close_step()
                        yield self._news(run)
            except BrokenExecutor:
                deaths.append(self._coordinator.step)
                if deaths.count(self._coordinator.step) == MAX_WORKER_CRASHES:
                    raise FedloadError("The worker processes keep dying. Try fewer --workers.") from None

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder.client_states, run, clients, target)

    def client_errors(self, run: str, clients: Iterable[str]) -> dict[str, str]:
        return local_client_errors(self._folder.client_states, run, clients)

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        pass

    def _news(self, run: str) -> Progress:
        progress = self.progress(run, after=self._rounds_seen)
        self._rounds_seen += len(progress.rounds)
        return progress

    def _do_tasks(self, step: OpenStep, start: Start) -> Iterator[None]:
        """Computing depends on the machine, so it has no say in who is late."""
        network, deadline = self._network, step.state.experiment.training.deadline
        seconds = dict.fromkeys(step.pending, deadline)  # until each has answered, without its computing
        started = {
            start(client, task, blobs): client
            for client, task in step.pending.items()
            if (blobs := network.deliver(step, client, task)) is not None
        }
        longest = 0.0
        for future in as_completed(started):
            client, outcome = started.pop(future), future.result()
            counts = network.send(client, outcome)
            if (taken := network.lines[client].busy + step.delay(client)) < deadline:
                self._answer(client, step.tasks[client], outcome, counts)
                seconds[client], longest = taken, max(longest, taken + outcome.seconds)
            yield
        network.end_step(slowest := max(seconds.values(), default=0))
        self._clock.now += max(longest, slowest)

    def _answer(self, client: str, task: Task, outcome: Outcome, counts: tuple[int, int]) -> None:
        try:
            report = Report(result=outcome.result, seconds=outcome.seconds, bytes=counts)
            self._clients.accept(client, task.id, report, outcome.update)
        except StorageError:
            raise
        except FedloadError as refusal:
            counts = self._network.send(client, outcome := outcome.refused(str(refusal)))
            self._clients.accept(client, task.id, Report(result=outcome.result, bytes=counts), None)
