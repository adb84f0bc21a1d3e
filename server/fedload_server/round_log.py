"""A round's line in the log."""

import time
from collections.abc import Mapping

from fedload.federation.run import ClosedRound
from fedload.wire.operator import ClientRound, RoundLog
from fedload_server.step import OpenStep
from fedload_server.store import Costs


def make_round_log(step: OpenStep, closed: ClosedRound, costs: Mapping[str, Costs]) -> RoundLog:
    state = step.state
    trained = {client: state.trained[client] for client in state.cohort}
    by_client = {
        client: ClientRound(
            samples=state.surveys[client].train if client in trained else None,
            loss=trained[client].loss if client in trained else None,
            shap_seconds=trained[client].shap_seconds if client in trained else None,
            cluster=state.cluster_of.get(client),
            rmse=closed.rmse_by_client.get(client),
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
        seconds=round(time.monotonic() - step.round_started, 3),
        aggregation=state.cost,
        model_sha256=state.models_sha256,
        by_client=by_client,
    )
