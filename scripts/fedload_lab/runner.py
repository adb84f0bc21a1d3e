"""One experiment from start to finish, on any back end."""

from collections.abc import Callable
from contextlib import suppress

from fedload.errors import FedloadError
from fedload.experiment.schema import TRAINED_BASELINES
from fedload.federation.opening import model_spec
from fedload.files import as_npy
from fedload.models.cache import exported_model
from fedload.wire.buffers import decode_weights
from fedload.wire.operator import Progress, RunHeader
from fedload_lab.backends import BACKENDS
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.baselines.basis import Basis
from fedload_lab.baselines.scoring import score_baselines
from fedload_lab.explanations import method_tables
from fedload_lab.fleet_errors import lead_and_feeder_errors
from fedload_lab.results import metrics_table, summarize, traffic_table
from fedload_lab.run_folder import RunFolder
from fedload_lab.study import Study


def run_study(
    study: Study, backend: str, folder: RunFolder, options: Options, watch: Callable[[Progress], None]
) -> None:
    folder.require_unused()
    study.dataset.require_apart(folder.path)
    with BACKENDS[backend](study, options) as testbed:
        folder.create(study.experiment, backend, study.user_files)
        folder.update_summary(inputs_sha256=study.fingerprint())
        with folder.writing():
            try:
                _follow(testbed, testbed.submit(study.submission()), folder, options, watch)
            except BaseException as error:
                folder.update_summary(status="failed", error=str(error) or "Interrupted.")
                if isinstance(error, KeyboardInterrupt):
                    options.say(f"Interrupted. The rounds so far are in {folder.path}.")
                raise


def _follow(
    testbed: Testbed, run: RunHeader, folder: RunFolder, options: Options, watch: Callable[[Progress], None]
) -> None:
    try:
        folder.update_summary(id=run.id)
        for progress in testbed.follow(run.id):
            for round in progress.rounds:
                folder.add_round(round)
            watch(progress)
            if progress.run.error:
                raise FedloadError(progress.run.error)
        write_results(testbed, run.id, folder, options)
    except BaseException:
        with suppress(FedloadError):  # it may have ended already
            testbed.cancel(run.id)
        raise
    finally:
        with suppress(FedloadError):
            testbed.copy_logs(run, folder.logs)


def write_results(testbed: Testbed, run: str, folder: RunFolder, options: Options) -> None:
    record = testbed.record(run)
    state = record.state
    assert state.layout
    plan = testbed.latest(run, "plan")
    model = decode_weights(testbed.latest(run, "model"), state.size)
    testbed.copy_client_files(run, state.roles, folder.clients)
    (folder.path / "plan.xz").write_bytes(plan)
    (folder.path / "model.npy").write_bytes(as_npy(model))
    folder.write_table("traffic", traffic_table(record))
    for name, table in method_tables(state).items():
        folder.write_table(name, table)
    baselines = {}
    if asked := [name for name in state.experiment.baselines if name in TRAINED_BASELINES]:
        options.say(f"Training the baselines: {', '.join(asked)}.")
        # Not the run's own first weights, which another federation may have trained.
        _, untrained = exported_model(
            model_spec(state.experiment, state.layout), state.experiment.seed, folder.user_files()
        )
        basis = Basis(plan, folder.user_files(), untrained)
        baselines = score_baselines(state, basis, folder, options.workers)
    folder.write_table("metrics", metrics := metrics_table(state, "test", baselines))
    folder.write_table("validation", metrics_table(state, "validation", baselines))
    leads, feeder = lead_and_feeder_errors(
        folder, state.roles.items(), list(metrics["method"].unique()), state.layout.step
    )
    folder.write_table("leads", leads)
    folder.write_table("feeder", feeder)
    folder.update_summary(status="complete", **summarize(record, folder.summary()["backend"]))
