"""Makes a round's line in the log."""

from collections.abc import Mapping
from statistics import fmean

from fedload.federation.phases.base import RoundEnd
from fedload.federation.state import Run
from fedload.federation.store import ClientCosts
from fedload.protocol.round_log import ClientRound, RoundLog, Timing


def make_round_log(
    run: Run, number: int, end: RoundEnd, costs: Mapping[str, ClientCosts], wall_seconds: float, length: float
) -> RoundLog:
    """`length` is the round's time by `Clock.elapsed`."""
    cohort, by_client = set(run.training.cohort), {}
    computing, transfer = [], []
    for client, cost in costs.items():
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
        loss=run.training.loss,
        limited=run.training.limited or None,
        unit=run.setup.unit,
        bytes_up=sum(cost.up for cost in costs.values()),
        bytes_down=sum(cost.down for cost in costs.values()),
        seconds=round(wall_seconds, 3),
        timing=_timing(fmean(computing or [0]), fmean(transfer or [0]), length),
        aggregation=run.training.cost if cohort else None,
        model_sha256=run.training.models_sha256,
        by_client=by_client,
    )


def _timing(computing: float, transfer: float, length: float) -> Timing:
    waiting = max(length - computing - transfer, 0)
    return Timing(computing=round(computing, 3), transfer=round(transfer, 3), waiting=round(waiting, 3))
