"""One experiment from start to finish, on any back end."""

from collections.abc import Callable
from contextlib import suppress

from fedload.client.work import as_npy
from fedload.errors import FedloadError
from fedload.wire.buffers import decode_weights
from fedload.wire.operator import Progress, RunHeader
from fedload_lab.backends import BACKENDS
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.results import metrics_table, summarize, traffic_table
from fedload_lab.run_folder import RunFolder
from fedload_lab.study import Study


def run_study(
    study: Study, backend: str, folder: RunFolder, options: Options, watch: Callable[[Progress], None]
) -> None:
    folder.require_unused()
    study.dataset.require_apart(folder.path)
    with BACKENDS[backend](study, options) as testbed:
        folder.create(study.experiment, backend)
        with folder.writing():
            try:
                _follow(testbed, testbed.submit(study.submission()), folder, watch)
            except BaseException as error:
                folder.update_summary(status="failed", error=str(error) or "Interrupted.")
                if isinstance(error, KeyboardInterrupt):
                    options.say(f"Interrupted. The rounds so far are in {folder.path}.")
                raise


def _follow(testbed: Testbed, run: RunHeader, folder: RunFolder, watch: Callable[[Progress], None]) -> None:
    try:
        folder.update_summary(id=run.id)
        for progress in testbed.follow(run.id):
            for round in progress.rounds:
                folder.add_round(round)
            watch(progress)
            if progress.run.error:
                raise FedloadError(progress.run.error)
        write_results(testbed, run.id, folder)
    except BaseException:
        with suppress(FedloadError):  # it may have ended already
            testbed.cancel(run.id)
        raise
    finally:
        with suppress(FedloadError):
            testbed.copy_logs(run, folder.logs)


def write_results(testbed: Testbed, run: str, folder: RunFolder) -> None:
    record = testbed.record(run)
    state = record.state
    testbed.copy_client_files(run, state.roles, folder.clients)
    (folder.path / "plan.xz").write_bytes(testbed.latest(run, "plan"))
    (folder.path / "model.npy").write_bytes(as_npy(decode_weights(testbed.latest(run, "model"), state.size)))
    folder.write_table("metrics", metrics_table(state, "test"))
    folder.write_table("validation", metrics_table(state, "validation"))
    folder.write_table("traffic", traffic_table(record))
    folder.update_summary(status="complete", **summarize(record, folder.summary()["backend"]))
