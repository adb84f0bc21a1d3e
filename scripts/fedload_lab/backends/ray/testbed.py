"""`ray`: `sim` with its clients' tasks on Ray. A client's state stays here, and travels with each task."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.client.outcome import Outcome
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.backends.ray.cluster import Files, RayCluster, pack, ray_cluster, unpack
from fedload_lab.backends.ray.workers import RayWorkers
from fedload_lab.backends.simulation.clients import Clients
from fedload_lab.backends.simulation.testbed import simulation
from fedload_lab.backends.simulation.worker import Assignment, Job
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study

# A batch shares one copy of the plan and the model. If its node is lost, all of it is done again.
MAX_BATCH = 16
BATCHES_PER_CORE = 4  # With several for each core, the cores finish at about the same time.


@contextmanager
def open_ray(study: Study, folder: RunFolder, options: Options) -> Iterator[Testbed]:
    with ray_cluster(options.workers) as cluster:
        workers = RayWorkers(cluster, study)
        clients = Clients(partial(start_in_batches, cluster, workers, folder.client_states), workers)
        with simulation(study, folder, lambda: nullcontext(clients)) as testbed:
            yield testbed


def start_in_batches(
    cluster: RayCluster, workers: RayWorkers, storages: Path, assignments: Sequence[Assignment]
) -> list[Future[Outcome]]:
    jobs = [Job.of(each, workers.source(each.client), workers.user_files) for each in assignments]
    futures = [Future[Outcome]() for _ in jobs]
    size = min(math.ceil(len(jobs) / (BATCHES_PER_CORE * cluster.cores())), MAX_BATCH) or 1
    for start in range(0, len(jobs), size):
        batch = jobs[start : start + size]
        folders = [storages / job.client for job in batch]
        states = list(map(pack, folders))
        done = cluster.submit(_perform, batch, states, then=partial(_keep, folders, states))
        done.add_done_callback(partial(_hand_out, futures[start : start + size]))
    return futures


def _keep(folders: list[Path], states: list[Files], results: list[tuple[Outcome, Files]]) -> list[Outcome]:
    for storage, before, (_, after) in zip(folders, states, results, strict=True):
        unpack(dict(after.items() - before.items()), storage, durable=True)
        for name in before.keys() - after.keys():
            (storage / name).unlink()
    return [outcome for outcome, _ in results]


def _hand_out(futures: list[Future[Outcome]], batch: Future[list[Outcome]]) -> None:
    for place, future in enumerate(futures):
        if error := batch.exception():
            future.set_exception(error)
        else:
            future.set_result(batch.result()[place])


def _perform(jobs: list[Job], states: list[Files]) -> list[tuple[Outcome, Files]]:
    """This runs on Ray's workers."""
    results = []
    for job, state in zip(jobs, states, strict=True):
        with TemporaryDirectory(prefix="fedload-") as scratch:
            unpack(state, storage := Path(scratch))
            results.append((job.perform(storage), pack(storage)))
    return results
