"""Measuring the model's error on the client's validation period."""

from fedload.client.identity import Client
from fedload.client.local_model import LocalModel
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.protocol.results import Evaluated
from fedload.protocol.tasks import Downloads, Evaluate


def handle_evaluate(task: Evaluate, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    return Outcome(Evaluated(rmse=validation_error(LocalModel(task, client, blobs, store))))


def validation_error(model: LocalModel) -> float | None:
    model.save_private_layers(weights := model.fitted("model"))
    return model.forecasts({"model": weights}, "validation").rmse("model")
