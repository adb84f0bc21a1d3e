"""Flower's side of the benchmark. It runs in Flower's environment, on the files that `race.py` prepares.

Set RACE_FOLDER and RACE_XLA, and run python -c "import flower_app; flower_app.main()". The module is
imported, not run as a script, so that Ray's workers keep it, and with it their compiled model.
"""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords
from flwr.simulation import run_simulation

FOLDER = Path(os.environ["RACE_FOLDER"])
JOB = json.loads((FOLDER / "job.json").read_bytes())


@cache
def compiled_model() -> Any:
    import keras  # Only the workers need Keras.
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def loss(targets_and_scales: Any, outputs: Any) -> Any:
        errors = targets_and_scales[:, 1:] * (
            targets_and_scales[:, :1] - tf.reshape(outputs, (-1, model.output_shape[-1]))
        )
        if errors.shape[1] == 1:
            return errors[:, 0] ** 2
        pinball = errors[:, 1:] * ([0.1, 0.9] - tf.cast(errors[:, 1:] < 0, errors.dtype))
        return errors[:, 0] ** 2 + 0.5 * tf.reduce_sum(pinball, 1)

    model, uses_xla = keras.saving.load_model(FOLDER / "model.keras"), os.environ["RACE_XLA"] == "1"
    optimizer = keras.optimizers.Adam(epsilon=JOB["epsilon"])
    optimizer.build(model.trainable_variables)
    model.compile(optimizer, loss, jit_compile=uses_xla, steps_per_execution=48 if uses_xla else 1)
    return model


@cache
def arrays_of(name: str) -> dict[str, Any]:
    return dict(np.load(FOLDER / f"{name}.npz"))


def opened(message: Message) -> tuple[Any, Any, Any]:
    model, config = compiled_model(), message.content.config_records["config"]
    model.set_weights(message.content.array_records["arrays"].to_numpy_ndarrays())
    return model, config, arrays_of(f"{config['client']!s}-{config['period']!s}")


def train(message: Message, context: Context) -> Message:
    model, config, data = opened(message)
    for variable in model.optimizer.variables:
        variable.assign(np.zeros(variable.shape, variable.dtype))
    model.optimizer.learning_rate = config["rate"]
    model.fit(inputs := data["inputs"], data["targets"], JOB["batch_size"], JOB["epochs"], verbose=0)
    metrics = MetricRecord({"samples": len(inputs)})
    return Message(
        RecordDict({"arrays": ArrayRecord(model.get_weights()), "metrics": metrics}), reply_to=message
    )


def evaluate(message: Message, context: Context) -> Message:
    model, _, data = opened(message)
    outputs = model.predict_on_batch(data["inputs"])[..., 0]
    errors = np.maximum(data["offset"] + data["scale"] * outputs, data["floor"]) - data["actual"]
    return Message(
        RecordDict({"metrics": MetricRecord({"rmse": float(np.sqrt(np.mean(errors**2)))})}), reply_to=message
    )


def serve(grid: Grid, context: Context) -> None:
    while len(ids := list(grid.get_node_ids())) < len(JOB["clients"]):
        pass
    nodes = dict(zip(JOB["clients"], ids, strict=True))
    arrays = ArrayRecord(list(np.load(FOLDER / "first.npz").values()))

    def ask(clients: list[str], period: str, rate: float = 0) -> list[Any]:
        configs = {name: ConfigRecord({"client": name, "period": period, "rate": rate}) for name in clients}
        kind = "train" if period == "train" else "evaluate"
        messages = [
            Message(RecordDict({"arrays": arrays, "config": configs[name]}), nodes[name], kind)
            for name in clients
        ]
        return [reply.content for reply in grid.send_and_receive(messages)]

    for cohort, rate in JOB["rounds"]:
        arrays = aggregate_arrayrecords(ask(cohort, "train", rate), "samples")
        ask(JOB["testing"], "validation")
    (FOLDER / "rmse").write_text(
        str(np.mean([each["metrics"]["rmse"] for each in ask(JOB["clients"], "test")]))
    )


def main() -> None:
    client_app, server_app = ClientApp(), ServerApp()
    client_app.train()(train)
    client_app.evaluate()(evaluate)
    server_app.main()(serve)
    resources = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0},
        "init_args": {"num_cpus": JOB["cores"], "include_dashboard": False},
    }
    run_simulation(server_app, client_app, len(JOB["clients"]), backend_config=resources)
