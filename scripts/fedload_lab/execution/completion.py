"""What the lab does once the server has finished a run: fetch it, train the baselines, write the tables."""

from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from fedload.client.own_results import OwnResults
from fedload.errors import FedloadError
from fedload.experiment.schema import LAB_BASELINES
from fedload.federation.opening import model_spec
from fedload.federation.record import RunState
from fedload.files import as_npy, write_atomically
from fedload.models.cache import exported_model
from fedload.protocol.buffers import decode_weights
from fedload.protocol.plan import Plan
from fedload_lab.analysis import sampling
from fedload_lab.analysis.cold_start import errors_by_day
from fedload_lab.analysis.explanations import method_tables
from fedload_lab.analysis.fleet_errors import lead_and_feeder_errors
from fedload_lab.analysis.results import metrics_table, summarize, traffic_table
from fedload_lab.backends.base import Options, Testbed
from fedload_lab.baselines.context import BaselineClient, BaselineContext
from fedload_lab.baselines.one_client import Scores
from fedload_lab.baselines.pretrained import Fleet, forecast_fleet, open_model
from fedload_lab.baselines.scoring import score_baselines
from fedload_lab.execution.feeder_results import write_feeder_results
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.workers import Workers, local_workers


def write_results(
    testbed: Testbed, run: str, folder: RunFolder, options: Options, dataset: DataSet | None = None
) -> None:
    """Writes the result files. The summary comes last, so after a crash all of this is done again."""
    record = testbed.record(run)
    state = record.opened_state()
    plan = testbed.latest(run, "plan")
    folder.checksums_file.unlink(missing_ok=True)
    testbed.copy_client_files(run, state.roles, folder.clients)
    if state.experiment.privacy.is_masked and folder.clients.exists():
        state = _with_own_results(state, folder)
        record = record.model_copy(update={"state": state})
    write_atomically(folder.plan_file, plan)
    write_atomically(
        folder.path / "model.npy", as_npy(decode_weights(testbed.latest(run, "model"), state.size))
    )
    folder.write_table("traffic", traffic_table(record))
    for name, table in method_tables(state).items():
        folder.write_table(name, table)
    baselines = _trained_baselines(state, plan, dataset, folder, options, testbed.idle_workers())
    folder.write_table("metrics", metrics := metrics_table(state, "test", baselines))
    folder.write_table("validation", metrics_table(state, "validation", baselines))
    if state.unsampled and state.finished:
        folder.write_table(sampling.TABLE, sampling.sample_table(state, metrics))
    if folder.clients.exists() and state.experiment.data.has_test:
        methods = list(metrics["method"].unique())
        leads, feeder = lead_and_feeder_errors(folder, state.roles.items(), methods, state.layout.step)
        new_meters = list(metrics.loc[metrics["role"] == "test", "client"].unique())
        if new_meters and state.layout.test_history is not None:
            connected = state.layout.for_role("test").boundaries[0]
            folder.write_table("days", errors_by_day(folder, new_meters, methods, connected))
        folder.write_table("leads", leads)
        folder.write_table("feeder", feeder)
    summary = folder.summary()
    if state.experiment.feeders.enabled:
        notes = write_feeder_results(state, record.feeders, folder, dataset, options.workers)
        summary = summary.model_copy(update={"ignored": (*summary.ignored, *notes)})
    folder.write_checksums()
    folder.write_summary(summarize(record, summary))


def _with_own_results(state: RunState, folder: RunFolder) -> RunState:
    """The server of a masked run never saw these. The lab takes them from the clients' storage."""
    own = {client: OwnResults.read(folder.clients / client) for client in state.roles}
    if state.experiment.data.has_test and not any(each.finished.scores.get("test") for each in own.values()):
        raise FedloadError("Too little data: no test point has a forecast from every baseline.")
    surveys = state.surveys | {client: each.survey for client, each in own.items()}
    return replace(state, surveys=surveys, finished={client: each.finished for client, each in own.items()})


def _trained_baselines(
    state: RunState,
    plan: bytes,
    dataset: DataSet | None,
    folder: RunFolder,
    options: Options,
    workers: Workers | None,
) -> dict[str, Scores]:
    has_readings = not folder.summary().server
    if not (
        set(state.experiment.baselines) & set(LAB_BASELINES)
        and state.experiment.data.has_test
        and has_readings
    ):
        return {}
    # Baselines start from untrained weights, since the run's first weights may come from another run.
    _, untrained = exported_model(
        model_spec(state.experiment, state.layout), state.experiment.seed, folder.user_files()
    )
    # A copy computes its hashes afresh, since the files may have changed while the run was under way.
    data = state.experiment.data
    dataset = replace(dataset) if dataset else DataSet.open(data.path, data.clients)
    if any(dataset.hashes.get(client) != hash for client, hash in state.data.items()):
        raise FedloadError(
            f"{dataset.name} has changed since the run began, so its baselines cannot be trained."
        )
    pretrained = _pretrained_forecasts(state, dataset, folder, options)
    new_workers = local_workers(dataset, folder.user_files(), options.workers, folder.logs)
    try:
        with nullcontext(workers) if workers else new_workers as workers:
            context = BaselineContext(plan, Plan.decode(plan).recipe, workers.user_files, untrained)
            return score_baselines(
                state, context, workers, pretrained, folder, options.say, options.meanwhile
            )
    except BrokenExecutor:
        raise FedloadError("A worker process died while it trained the baselines.") from None


def _pretrained_forecasts(
    state: RunState, dataset: DataSet, folder: RunFolder, options: Options
) -> dict[str, Path]:
    if "pretrained" not in state.experiment.baselines:
        return {}
    options.say(f"Forecasting with the pretrained model, {(model := state.experiment.pretrained.model)}.")
    members = (BaselineClient(name, role, dataset.source(name)) for name, role in state.roles.items())
    cache = options.pretrained_cache or folder.state / "pretrained"
    with open_model(model, options.workers, folder.logs / "baselines.log") as forecast:
        return forecast_fleet(forecast, Fleet(model, state.layout, tuple(members)), cache, options.say)
