"""Flower's SecAgg+ on the files that `masked_race.py` prepares. It is started like `flower_app.py`."""

import json
import os
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from flower_app import FOLDER, JOB, arrays_of, compiled_model
from flwr.app import Context, Message
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters
from flwr.common.serde import message_to_proto
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import Grid, ServerApp
from flwr.simulation import run_simulation


class Home(NumPyClient):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self.name = name

    def fit(self, parameters: list[Any], config: dict[str, Any]) -> tuple[list[Any], int, dict[str, Any]]:
        model, data = compiled_model(), arrays_of(f"{self.name}-train")
        model.set_weights(parameters)
        for variable in model.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        model.optimizer.learning_rate = JOB["learning_rate"]
        model.fit(data["inputs"], data["targets"], JOB["batch_size"], JOB["epochs"], verbose=0)
        return model.get_weights(), len(data["inputs"]), {}


def make_client(context: Context) -> Any:
    return Home(JOB["clients"][context.node_config["partition-id"]]).to_client()


def serve(grid: Grid, context: Context) -> None:
    neighbors, threshold = int(os.environ["RACE_NEIGHBORS"]), int(os.environ["RACE_THRESHOLD"])
    secure_round = SecAggPlusWorkflow(neighbors + 1, threshold, max_weight=10_000)
    send, replies, rounds = grid.send_and_receive, list[Message](), []

    def recording(messages: Iterable[Message], **options: Any) -> list[Message]:
        received = list(send(messages, **options))
        replies.extend(received)
        return received

    def measured_round(grid: Grid, context: Context) -> None:
        replies.clear()
        started = time.monotonic()
        secure_round(grid, context)
        seconds = time.monotonic() - started
        if len(replies) != 4 * len(JOB["clients"]) or any(reply.has_error() for reply in replies):
            raise RuntimeError("Some client did not make all four trips.")
        rounds.append((seconds, sum(message_to_proto(reply).ByteSize() for reply in replies)))

    grid.send_and_receive = recording
    first, count = list(np.load(FOLDER / "first.npz").values()), len(JOB["clients"])
    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=count,
        min_available_clients=count,
        initial_parameters=ndarrays_to_parameters(first),
    )
    legacy = LegacyContext(context, config=ServerConfig(len(JOB["rounds"])), strategy=strategy)
    DefaultWorkflow(measured_round)(grid, legacy)
    (FOLDER / "rounds.json").write_text(json.dumps(rounds))


def main() -> None:
    client_app, server_app = ClientApp(make_client, mods=[secaggplus_mod]), ServerApp()
    server_app.main()(serve)
    resources = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0},
        "init_args": {"num_cpus": JOB["cores"], "include_dashboard": False},
    }
    run_simulation(server_app, client_app, len(JOB["clients"]), backend_config=resources)
