"""A round's line in the log."""

from collections.abc import Mapping
from statistics import fmean

from fedload.federation.faults import slow_clients
from fedload.federation.phases.base import ClosedRound
from fedload.transport.operator import ClientRound, RoundLog, Timing
from fedload_server.step import OpenStep
from fedload_server.store import Costs


def make_round_log(step: OpenStep, closed: ClosedRound, costs: Mapping[str, Costs]) -> RoundLog:
    state = step.state
    trained = {client: state.trained[client] for client in state.cohort}
    wall_seconds, length = step.round_seconds()
    held_back = dict.fromkeys(set(slow_clients(state)) & set(trained), state.experiment.faults.delay)
    timings = {
        client: _timing(cost.computing + held_back.get(client, 0), cost.transfer, length)
        for client, cost in costs.items()
        if client in trained or client in closed.rmse_by_client
    }
    computing, transfer = (
        fmean([getattr(each, part) for each in timings.values()] or [0]) for part in ("computing", "transfer")
    )
    by_client = {
        client: ClientRound(
            samples=state.surveys[client].train if client in trained else None,
            loss=trained[client].loss if client in trained else None,
            shap_seconds=trained[client].shap_seconds if client in trained else None,
            cluster=state.cluster_of.get(client),
            rmse=closed.rmse_by_client.get(client),
            timing=timings.get(client),
            bytes_up=cost.up,
            bytes_down=cost.down,
        )
        for client, cost in costs.items()
    }
    return RoundLog(
        round=state.round,
        clients=state.cohort,
        absent=closed.absent,
        rmse=closed.rmse and round(closed.rmse, 7),
        unit=state.unit,
        bytes_up=sum(cost.up for cost in costs.values()),
        bytes_down=sum(cost.down for cost in costs.values()),
        seconds=round(wall_seconds, 3),
        timing=_timing(computing, transfer, length),
        aggregation=state.cost,
        model_sha256=state.models_sha256,
        by_client=by_client,
    )


def _timing(computing: float, transfer: float, length: float) -> Timing:
    waiting = max(length - computing - transfer, 0)
    return Timing(computing=round(computing, 3), transfer=round(transfer, 3), waiting=round(waiting, 3))
