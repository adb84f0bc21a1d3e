"""`sim`: the engine in this process, and the clients' tasks in a pool of worker processes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

from fedload.client.identity import ERROR_FILE
from fedload.errors import FedloadError
from fedload.federation.engine import Engine
from fedload.federation.opening import new_run
from fedload.federation.record import RunRecord
from fedload.models.cache import exported_model
from fedload.protocol.operator import Artifact, Progress, RunHeader, Submission
from fedload_lab.backends.base import Options, Testbed, copy_local_client_files, local_client_errors
from fedload_lab.backends.simulation.clients import Clients, local_clients
from fedload_lab.backends.simulation.clock import VirtualClock
from fedload_lab.backends.simulation.event_loop import EventLoop
from fedload_lab.backends.simulation.network import migrate_lines
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study
from fedload_lab.runs.workers import Workers
from fedload_server.database import Database
from fedload_server.store import Store

MAX_WORKER_CRASHES = 3  # the limit within one step

OpenClients: TypeAlias = Callable[[], AbstractContextManager[Clients]]


def open_sim(study: Study, folder: RunFolder, options: Options) -> AbstractContextManager[Testbed]:
    return simulation(study, folder, partial(local_clients, study, folder, options.workers))


@contextmanager
def simulation(study: Study, folder: RunFolder, open_clients: OpenClients) -> Iterator[Testbed]:
    with closing(Database(folder.server_state)) as database:
        migrate_lines(folder.state / "network.json", database)
        with closing(Simulation(study, database, folder, open_clients)) as testbed:
            yield testbed


class Simulation:
    """`Testbed` says what each method does. The store holds only this one run."""

    def __init__(
        self, study: Study, database: Database, folder: RunFolder, open_clients: OpenClients
    ) -> None:
        self._study, self._folder, self._open_clients = study, folder, open_clients
        self._database, self._store = database, Store(database)
        self._rounds_seen = 0
        self._held = ExitStack()
        self._clients = self._held.enter_context(open_clients())

    def submit(self, submission: Submission) -> RunHeader:
        assert submission.id
        if not self._store.has(submission.id):
            run = new_run(submission.id, submission.experiment, self._study.roles, submission.data)
            self._store.add_run(run, submission.first_weights())
        return self._store.header(submission.id)

    def resume(self, run: str) -> RunHeader:
        if self._store.header(run).status == "stopped":
            self._store.queue_again(run)
        self._store.start_next_run()
        return self._store.header(run)

    def follow(self, run: str) -> Iterator[Progress]:
        crashes, store = Counter[object](), self._store.of(run)
        if self._store.header(run).has_ended:
            yield self._new_progress(run, None)
        while not self._store.header(run).has_ended:
            # After a worker's crash, the state is read again from the store, as it is after a kill.
            clock = VirtualClock(self._database)
            engine = Engine(store, clock, exported_model, self._study.user_files)
            yield self._new_progress(run, engine)
            try:
                for _ in EventLoop(engine, store, clock, self._clients.start_tasks).run():
                    yield self._new_progress(run, engine)
            except BrokenExecutor:
                self._held.close()
                self._clients = self._held.enter_context(self._open_clients())
                crashes[step := (engine.run.round, engine.phase.name)] += 1
                if crashes[step] == MAX_WORKER_CRASHES:
                    raise FedloadError("The worker processes keep dying. Try fewer --workers.") from None

    def stop(self, run: str, has_failed: bool = False) -> None:
        if not self._store.header(run).has_ended:
            self._store.end(run, "stopped", "The operator stopped the run.")

    def record(self, run: str) -> RunRecord:
        return self._store.record(run)

    def latest(self, run: str, artifact: Artifact) -> bytes:
        return self._store.latest(run, artifact)

    def copy_client_files(self, run: str, clients: Iterable[str], target: Path) -> None:
        copy_local_client_files(self._folder.client_states, run, clients, target)

    def client_errors(self, run: str, clients: Iterable[str], file: str = ERROR_FILE) -> dict[str, str]:
        return local_client_errors(self._folder.client_states, run, clients, file)

    def idle_workers(self) -> Workers:
        return self._clients.workers

    def copy_logs(self, run: RunHeader, target: Path) -> None:
        pass

    def close(self) -> None:
        self._held.close()

    def _new_progress(self, run: str, engine: Engine | None) -> Progress:
        progress = self._store.progress(run, self._rounds_seen, engine)
        self._rounds_seen += len(progress.rounds)
        return progress
