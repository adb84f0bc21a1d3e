"""Makes a round's line in the log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from fedload.evaluation.differences import sampling_margin
from fedload.federation.state import RoundEnd, Run
from fedload.protocol.round_log import ClientCosts, ClientRound, RoundLog, Timing


def make_round_log(
    run: Run,
    number: int,
    end: RoundEnd,
    costs: Mapping[str, ClientCosts],
    wall_seconds: float,
    length: float,
    time: float | None,
) -> RoundLog:
    """`length` is the round's time by `Clock.elapsed`."""
    cohort, by_client = set(run.training.cohort), {}
    computing, transfer = [], []
    # An update that waited for room in the buffer has its bytes in the round before.
    for client, cost in (dict.fromkeys(run.training.cohort, ClientCosts(0, 0, 0, 0)) | dict(costs)).items():
        row, timing = run.clients[client], None
        trained = row.trained if client in cohort else None
        if client in cohort or client in end.rmse_by_client:
            held_back = run.experiment.faults.delay if client in cohort and row.is_slow else 0
            timing = _timing(cost.computing + held_back, cost.transfer, length)
            computing.append(timing.computing)
            transfer.append(timing.transfer)
        by_client[client] = ClientRound(
            samples=row.samples if trained else None,
            loss=trained.loss if trained else None,
            shap_seconds=trained.shap_seconds if trained else None,
            metrics=trained.metrics if trained else None,
            cluster=row.cluster,
            rmse=end.rmse_by_client.get(client),
            timing=timing,
            bytes_up=cost.up,
            bytes_down=cost.down,
        )
    return RoundLog(
        round=number,
        clients=run.training.cohort,
        absent=end.absent,
        rmse=end.rmse and round(end.rmse, 7),
        rmse_margin=_margin(run, end.rmse_by_client),
        loss=run.training.loss,
        limited=run.training.limited or None,
        staleness=run.training.staleness,
        rule_metrics=run.training.logged if cohort else None,
        trainer_metrics=_means([each.metrics for each in by_client.values() if each.metrics]) or None,
        time=time and round(time, 3),
        unit=run.setup.unit,
        bytes_up=sum(cost.up for cost in costs.values()),
        bytes_down=sum(cost.down for cost in costs.values()),
        seconds=round(wall_seconds, 3),
        timing=_timing(fmean(computing or [0]), fmean(transfer or [0]), length),
        aggregation=run.training.cost if cohort else None,
        model_sha256=run.training.models_sha256,
        by_client=dict(sorted(by_client.items())),
    )


def release_logs(run: Run, newest: RoundLog, holds_from: float) -> tuple[Run, list[RoundLog]]:
    """The lines that can be written now. The run holds those from round `holds_from` on."""
    logs = [*(run.training.held_logs or ()), newest]
    held = tuple(log for log in logs if log.round >= holds_from)
    return replace(run, training=replace(run.training, held_logs=held or None)), logs[: len(logs) - len(held)]


def with_errors(run: Run, log: RoundLog, by_client: Mapping[str, float]) -> RoundLog:
    """Adds the validation errors that came in after the round had ended."""
    idle = ClientRound(bytes_up=0, bytes_down=0)
    rows = {
        name: log.by_client.get(name, idle).model_copy(update={"rmse": rmse})
        for name, rmse in by_client.items()
    }
    rmse = round(fmean(by_client.values()), 7) if by_client else None
    errors = {"rmse": rmse, "rmse_margin": _margin(run, by_client)}
    return log.model_copy(update=errors | {"by_client": log.by_client | rows})


def _margin(run: Run, errors: Mapping[str, float]) -> float | None:
    share = run.clients.sampled_share
    margin = sampling_margin(errors.values(), share) if share < 1 else None
    return margin and round(margin, 7)


def _means(metrics: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for each in metrics for name in each)
    return {name: fmean(each[name] for each in metrics if name in each) for name in names}


def _timing(computing: float, transfer: float, length: float) -> Timing:
    waiting = max(length - computing - transfer, 0)
    return Timing(computing=round(computing, 3), transfer=round(transfer, 3), waiting=round(waiting, 3))
