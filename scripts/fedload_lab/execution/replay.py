"""Repeats an asynchronous run in the order that its log gives, and checks each round's model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.errors import FedloadError
from fedload.federation.blobs import Blobs
from fedload.federation.feeder_book import FeederBook
from fedload.federation.phases.buffered import apply_updates
from fedload.federation.phases.train import TrainPhase
from fedload.federation.resources import Resources
from fedload.federation.state import Run
from fedload.models.cache import exported_model
from fedload.protocol.results import Trained
from fedload.protocol.round_log import RoundLog
from fedload.protocol.tasks import SHORT_HASH, Task, TaskHeader
from fedload_lab.backends.simulation.worker import Assignment, Job
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study


def replay(folder: RunFolder, data: Path | None = None) -> Iterator[RoundLog]:
    """Yields each round whose model is the logged one. The first that is not raises FedloadError."""
    summary, experiment = folder.complete_summary(), folder.experiment()
    if experiment.training.mode != "async":
        raise FedloadError(
            f"{folder.path} is not asynchronous, so its experiment.toml repeats it in any order."
        )
    if summary.backend == "server" and not data:
        raise FedloadError("A pilot's readings stay on its devices. Give a copy of them with --data.")
    study = Study.check(experiment, rehearse=False, copy=data)
    if any(study.dataset.hashes.get(client) != hash for client, hash in summary.data_hashes.items()):
        raise FedloadError(f"The readings are not those of {folder.path}. Give those with --data.")
    with TemporaryDirectory(prefix="fedload-") as storage:
        player = _Player(study, Path(storage))
        for log in folder.rounds():
            if player.play(log).training.models_sha256 != log.model_sha256:
                raise FedloadError(f"The replay gives another model than the log in round {log.round}.")
            yield log


class _Player:
    def __init__(self, study: Study, storage: Path) -> None:
        self._study, self._storage = study, storage
        self._blobs: Blobs = Blobs(self._read_by_short_hash)
        self._run = study.rehearse(self._blobs)
        self._states: dict[int, Run] = {}  # the run as each round found it
        self._accepted: dict[str, int] = {}

    def play(self, log: RoundLog) -> Run:
        run = self._states[log.round] = replace(
            self._run, training=replace(self._run.training, round=log.round)
        )
        tasks, results, updates = dict[str, Task](), dict[str, Trained](), dict[str, bytes]()
        for client, staleness in sorted((log.staleness or {}).items()):
            header = TaskHeader(
                id=f"{run.id}-{log.round}", round=log.round - staleness, after=self._accepted.get(client)
            )
            task = tasks[client] = TrainPhase(()).task(self._states[header["round"]], client, header)
            results[client], updates[client] = self._train(client, task)
            self._accepted[client] = task.number
        resources = Resources(
            self._blobs, updates.__getitem__, exported_model, self._study.user_files, FeederBook()
        )
        self._run = apply_updates(run, results, tasks, resources)
        return self._run

    def _train(self, client: str, task: Task) -> tuple[Trained, bytes]:
        study, storage = self._study, self._storage / client
        blobs = {name: self._blobs.read(hash) for name, hash in task.downloads().items()}
        assignment = Assignment(client, "train", task, blobs)
        job = Job.of(assignment, study.dataset.source(client), lambda: study.user_files)
        result, update, _ = job.perform(storage)
        if not (isinstance(result, Trained) and update is not None):
            raise FedloadError(f"{client} could not repeat its training of round {task.round}.")
        return result, update

    def _read_by_short_hash(self, wanted: str) -> bytes:
        return next(body for hash, body in reversed(self._blobs.added.items()) if hash[:SHORT_HASH] == wanted)
