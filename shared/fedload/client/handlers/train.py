"""Training the model on the client's readings, and encoding the change."""

import time

import numpy as np

from fedload.basics import Tensor
from fedload.client.explanation import importance
from fedload.client.identity import Client
from fedload.client.local_model import LocalModel
from fedload.client.outcome import Outcome
from fedload.client.own_trainer import OwnTrainer
from fedload.client.rule_half import train_with_half
from fedload.client.store import ClientStore, StoredVector
from fedload.federation.rules import find_rule
from fedload.protocol.results import Trained
from fedload.protocol.tasks import Downloads, Train
from fedload.updates.pipeline import Change, encode_change
from fedload.user_code import user_code_errors


def handle_train(task: Train, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    model = LocalModel(task, client, blobs, store)
    change, trained = train_change(task, client, model, blobs, store)
    # The residual starts afresh in a new cluster, as the rule's state on the server does.
    residual = StoredVector(store, f"left-over-{task.since or 1}")
    return Outcome(trained, encode_change(change, model.recipe.codecs, residual))


def train_change(
    task: Train, client: Client, model: LocalModel, blobs: Downloads, store: ClientStore
) -> tuple[Change, Trained]:
    rule, settings = find_rule(*model.recipe.rule, client.user_files)
    start, shared = model.received("model"), model.is_shared
    memory = StoredVector(store, f"rule-{task.since or 1}")
    trainer = (
        OwnTrainer(model, store, client.user_files)
        if model.recipe.training.has_own_trainer
        else model.trainer
    )
    if rule.client_half:
        broadcast = np.frombuffer(blobs["broadcast"], "<f4") if "broadcast" in blobs else None
        remembered = memory.load()
        with user_code_errors(model.recipe.rule[0]):
            half = rule.client_half(start[shared], broadcast, remembered, settings)
            training, extra = train_with_half(trainer, start, shared, rule, half, model.trainer.learning_rate)
            remembered = None if half.memory is None else half.memory.astype(np.float32)
        if remembered is not None:  # A full disk here is no fault of the rule.
            memory.save(remembered)
    else:
        training, extra = trainer.train(start), np.empty(0)
    model.save_private_layers(weights := training.weights)
    samples = model.learner.windows.samples("train") if task.is_unsurveyed else None
    trained = Trained(loss=round(training.loss, 6), metrics=training.metrics or None, samples=samples)
    trained = _explained(model, weights, trained) if rule.needs_importance else trained
    return Change(start[shared], weights[shared], extra), trained


def _explained(model: LocalModel, weights: Tensor, trained: Trained) -> Trained:
    started = time.process_time()
    shares = importance(model.learner, weights, model.random)
    seconds = round(time.process_time() - started, 3)
    scores = model.forecasts({"update": weights}, "validation").metrics().get("update", {})
    return trained.model_copy(update={"importance": shares, "shap_seconds": seconds, "r2": scores.get("r2")})
