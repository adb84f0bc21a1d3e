"""The final evaluation. The client personalizes the model, scores every method, and keeps its forecasts."""

import numpy as np

from fedload.client.adaptation import forecast_with
from fedload.client.explanation import importance
from fedload.client.forecaster import Feeding
from fedload.client.handlers.compare import rmse_change
from fedload.client.identity import IMPLAUSIBLE_FILE, Client, kept_files
from fedload.client.local_model import LocalModel
from fedload.client.outcome import Outcome
from fedload.client.own_trainer import OwnTrainer
from fedload.client.personalization import personalize
from fedload.client.store import ClientStore
from fedload.evaluation.gain import compressed_size
from fedload.files import as_npy, write_atomically
from fedload.protocol.results import Finished
from fedload.protocol.tasks import Downloads, Finish
from fedload.series.plausibility import as_csv


def handle_finish(task: Finish, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    return Outcome(finish(task, client, LocalModel(task, client, blobs, store), store))


def finish(task: Finish, client: Client, model: LocalModel, store: ClientStore) -> Finished:
    recipe, windows, readings = model.recipe, model.learner.windows, client.data.readings
    shared = model.fitted("previous" if task.previous and (rmse_change(model) or 0) > 0 else "model")
    methods = (
        {"global": model.fitted("global_model"), "cluster": shared}
        if task.global_model
        else {"global": shared}
    )
    methods |= personalize(model.learner, shared, recipe.personalization, model.random)
    if recipe.training.has_own_trainer and "personal" in methods:
        own = OwnTrainer(model, store, client.user_files).personal_model(shared)
        methods["personal"] = methods["personal"] if own is None else own
    personal, adaptive = methods.get("personal", shared), {}
    if recipe.personalization.adaptive:
        origins = windows.origins("validation"), windows.origins("test")
        both = forecast_with(model.learner, personal, np.concatenate(origins), True, shared)
        adaptive = {"validation": both[: len(origins[0])], "test": both[len(origins[0]) :]}
    validation = model.forecasts(methods, "validation", adaptive.get("validation"))
    test = model.forecasts(methods, "test", adaptive.get("test"))
    feeding = Feeding.of(windows, recipe.layout)
    kept = {
        "forecasts.csv": test.as_csv(client.name),
        "personal.npy": as_npy(personal),
    }
    if adaptive:
        kept["shared.npy"] = as_npy(shared)
    if windows.implausible:
        kept[IMPLAUSIBLE_FILE] = as_csv(windows.implausible)
    for name, content in (kept | {"feeding.json": feeding.encode()}).items():
        write_atomically(kept_files(client.storage, task.run) / name, content)
    return Finished(
        scores={"validation": validation.metrics(), "test": test.metrics()},
        importance=importance(model.learner, shared, model.random) if recipe.explain else None,
        csv_bytes=client.data.csv_bytes,
        compressed_bytes=compressed_size(readings, recipe.layout.columns),
    )
