"""From the server's record of a complete run to its tables and its summary."""

import math
import platform
from collections import Counter
from importlib.metadata import distributions

import pandas as pd

from fedload import __version__
from fedload.basics import PERIODS, Period
from fedload.evaluation.gain import network_gain
from fedload.evaluation.metrics import COUNTS, METRICS
from fedload.federation.record import RunRecord, RunState
from fedload.hashing import code_version
from fedload.privacy.accountant import cost_of, epsilon_of
from fedload.protocol.message import KINDS
from fedload.protocol.operator import TrafficRow
from fedload.protocol.round_log import Cost, Timing
from fedload.series.times import format_stamp
from fedload_lab.analysis.fleet_scores import fleet_metrics
from fedload_lab.baselines.one_client import Scores
from fedload_lab.runs.summary import (
    ByteComparison,
    ByteTotals,
    CompleteSummary,
    Identity,
    Periods,
    Privacy,
    Sample,
)


def metrics_table(state: RunState, period: Period, baselines: dict[str, Scores]) -> pd.DataFrame:
    if not state.finished:
        return fleet_metrics(state.fleet_sums or {} if period == "test" else {}, state.experiment.methods)
    table = pd.DataFrame(
        {"client": client, "role": state.enrolled[client], "method": method, **metrics}
        for client, finished in state.finished.items()
        for method, metrics in (
            finished.scores.get(period, {}) | baselines.get(client, {}).get(period, {})
        ).items()
    )
    leading = ["client", "role", "method", *METRICS]
    others = [name for name in table if name not in (*leading, *COUNTS)]
    return table.reindex(columns=[*leading, *others, *COUNTS]).astype(dict.fromkeys(COUNTS, "Int64"))


def traffic_table(record: RunRecord) -> pd.DataFrame:
    return pd.DataFrame([dict(row) for row in record.traffic], columns=list(TrafficRow.model_fields)).round(6)


def summarize(record: RunRecord, run: Identity) -> CompleteSummary:
    state, traffic = record.opened_state(), traffic_table(record)
    costs = [each.aggregation for each in record.rounds if each.aggregation]
    timings = [each.timing for each in record.rounds if each.timing]
    train, validation, test, end = map(format_stamp, state.layout.boundaries)
    sizes = traffic.bytes_up + traffic.bytes_down
    centralized = {
        "csv": sum(client.csv_bytes for client in state.finished.values()),
        "compressed": sum(client.compressed_bytes for client in state.finished.values()),
    }
    if not state.finished:  # A masked pilot has these sizes only as sums, if at all.
        centralized = {
            name: round(sums[f"{name}_bytes"]) for name in centralized if (sums := state.fleet_sums)
        }
    if sample := _sample(record, state):
        growth = 1 + len(sample.others) / len(state.roles)
        centralized = {name: round(size * growth) for name, size in centralized.items()}
    by_round = [round.bytes_up + round.bytes_down for round in record.rounds]
    gains = {name: network_gain(size, int(sizes.sum()), by_round) for name, size in centralized.items()}
    return CompleteSummary(
        id=run.id,
        backend=run.backend,
        inputs_sha256=run.inputs_sha256,
        server=run.server,
        ignored=tuple(dict.fromkeys(run.ignored + state.ignored)),
        versions=_versions("pretrained" in state.experiment.baselines),
        rounds=len(record.rounds),
        stopped_at="target_rmse"
        if state.reached_target
        else "round_limit"
        if state.round > state.experiment.training.rounds
        else "patience",
        model_sha256=state.models_sha256,
        is_estimate=state.experiment.model.estimate,
        clusters=state.cluster_of,
        aggregation=Cost(
            cpu_seconds=round(sum(cost.cpu_seconds for cost in costs), 6),
            peak_bytes=max(cost.peak_bytes for cost in costs),
        ),
        seconds=Timing(
            computing=round(sum(timing.computing for timing in timings), 3),
            transfer=round(sum(timing.transfer for timing in timings), 3),
            waiting=round(sum(timing.waiting for timing in timings), 3),
        ),
        privacy=_privacy(state),
        fleet_sums=None if state.finished else state.fleet_sums or {},
        comparison=state.comparison,
        sample=sample,
        weights=state.size,
        unit=state.unit,
        data_hashes=state.data,
        roles=state.roles,
        left_out=state.left_out,
        beyond_span=tuple(client for client in state.beyond_span if client not in state.left_out),
        implausible={client: count for client in state.roles if (count := state.surveys[client].implausible)},
        absences=dict(sorted(Counter(client for each in record.rounds for client in each.absent).items())),
        faults={"slow": state.slow, "faulty": state.faulty},
        periods=Periods(train=train, validation=validation, test=test, end=end),
        sat_out={
            period: tuple(
                client
                for client, counts in state.surveys.items()
                if not (getattr(counts, period) or counts.abstains)
            )
            for period in PERIODS
            if len(set(state.layout.span(period))) > 1
        },
        headers_counted=run.backend not in ("sim", "ray"),
        bytes=ByteTotals(
            up=int(traffic.bytes_up.sum()), down=int(traffic.bytes_down.sum()), total=int(sizes.sum())
        ),
        bytes_by_kind={kind: int(sizes[traffic.kind == kind].sum()) for kind in KINDS},
        bytes_compared=_compare_counts(record, traffic),
        centralized_bytes=centralized,
        network_gain={name: gain.whole_run for name, gain in gains.items()},
        one_round_gain={name: gain.one_round for name, gain in gains.items()},
        break_even_round={name: gain.break_even_round for name, gain in gains.items()},
        break_even_is_projected={name: gain.projected for name, gain in gains.items()},
    )


def _sample(record: RunRecord, state: RunState) -> Sample | None:
    if not (state.unsampled or state.experiment.data.generate):
        return None
    absent = {client: "" for each in record.rounds for client in each.absent if client not in state.enrolled}
    return Sample(
        fleet=len(state.enrolled) + state.unsampled,
        is_generated=bool(state.experiment.data.generate),
        others=dict(sorted((absent | state.others).items())),
    )


def _privacy(state: RunState) -> Privacy:
    settings = state.experiment.privacy
    privacy = Privacy(masking=settings.is_masked, is_generated=bool(state.experiment.data.generate))
    if not state.noise:
        return privacy
    spent = epsilon_of(state.noisy_sums * cost_of(state.noise), settings.delta)
    # Rounding up keeps the stated epsilon a true bound.
    rounded = min(math.ceil(spent * 1e4) / 1e4, settings.epsilon)
    return privacy.model_copy(
        update={"epsilon": rounded, "delta": settings.delta, "repeatable": settings.repeatable}
    )


def _versions(has_pretrained: bool) -> dict[str, str]:
    """The versions of everything that can change a model's weights."""
    names = ["numpy", "ai-edge-litert", "keras", "tensorflow", "tensorflow-cpu", "tzdata", "holidays"]
    names += ["chronos-forecasting", "torch"] * has_pretrained
    return {
        "fedload": f"{__version__} ({code_version('fedload')})",
        "python": platform.python_version(),
        **{name: found.version for name in names for found in distributions(name=name)},
        "system": f"{platform.system()} on {platform.machine()}",
    }


def _compare_counts(record: RunRecord, traffic: pd.DataFrame) -> ByteComparison:
    """A client's last report cannot hold its own size, so the comparison leaves those reports out."""
    state = record.opened_state()
    is_final_report = (traffic["round"] > len(record.rounds)) & (traffic.kind == "metrics")
    # A masked run ends with several reports from each client, which the server's count does not tell apart.
    rows = traffic if state.experiment.privacy.is_masked else traffic[~is_final_report]
    rows = rows[rows.client.isin(finished := state.roles)]
    return ByteComparison(
        server=int(rows.bytes_up.sum() + rows.bytes_down.sum()),
        clients=sum(record.reported[client] for client in finished),
    )
