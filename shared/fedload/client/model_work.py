"""The three tasks that involve a model: train, evaluate and finish."""

import math
import time
from collections import deque
from collections.abc import Mapping

import numpy as np

from fedload.basics import Floats, Period, Tensor
from fedload.client.descent import Adam, Correction, Optimizer, Plain
from fedload.client.explanation import importance
from fedload.client.forecaster import Feeding
from fedload.client.identity import IMPLAUSIBLE_FILE, Client, kept_files
from fedload.client.learner import Epoch, Learner
from fedload.client.memory import Memory
from fedload.client.personalization import personalize
from fedload.client.runtime import open_plan
from fedload.errors import FedloadError
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.gain import compressed_size
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import ClientHalf, Rule
from fedload.files import as_npy, write_atomically
from fedload.hashing import random_stream
from fedload.protocol.buffers import decode_weights, is_sound
from fedload.protocol.results import Evaluated, Finished, Trained
from fedload.protocol.tasks import Blob, Evaluate, Finish, Train
from fedload.series.plausibility import as_csv
from fedload.updates.codecs import update_chain
from fedload.updates.encoding import join_update
from fedload.user_code import user_code_errors


class ModelWork:
    def __init__(self, task: Train | Evaluate | Finish, client: Client, blobs: Mapping[Blob, bytes]) -> None:
        self._task = task
        self._client = client
        self._blobs = blobs
        self._recipe, runtime = open_plan(blobs["plan"], client.user_files)
        self._learner = Learner(runtime, client.windows(self._recipe.layout))
        self._random = random_stream(self._recipe.seed, task.kind, task.round, client.name)
        self._is_private = self._recipe.private_weights()
        self._memory = Memory(client.storage / "private" / task.run, task.step, task.after)
        # These two start afresh with a new cluster, as the server's halves do.
        self._rule_memory, self._left_over = f"rule-{task.since or 1}", f"left-over-{task.since or 1}"

    def train(self) -> tuple[Trained, bytes]:
        rule, settings = find_rule(*self._recipe.rule, self._client.user_files)
        start, shared = self._model("model"), ~self._is_private
        if rule.client_half:
            broadcast = np.frombuffer(self._blobs["broadcast"], "<f4") if "broadcast" in self._blobs else None
            with user_code_errors(self._recipe.rule[0]):
                half = rule.client_half(
                    start[shared], broadcast, self._memory.recall(self._rule_memory), settings
                )
                last, extra = self._train_with(rule, half, start)
        else:
            last, extra = self._train(start), np.empty(0)
        self._keep_private(last.weights)
        trained = Trained(loss=round(last.loss, 6))
        if rule.needs_importance:
            trained = trained.model_copy(update=self._explain_update(last.weights))
        sent = update_chain(self._recipe.codecs).send(
            last.weights[shared], start[shared], self._memory.recall(self._left_over)
        )
        if sent.left_over is not None:
            self._memory.keep(self._left_over, sent.left_over)
        return trained, join_update(sent.body, extra)

    def evaluate(self) -> Evaluated:
        self._keep_private(weights := self._fitted("model"))
        return Evaluated(rmse=self._forecasts({"model": weights}, "validation").rmse("model"))

    def finish(self) -> Finished:
        shared = self._fitted("model")
        models = (
            {"global": self._fitted("global_model"), "cluster": shared}
            if "global_model" in self._blobs
            else {"global": shared}
        )
        models |= personalize(self._learner, shared, self._recipe.personalization, self._random)
        validation, test = self._forecasts(models, "validation"), self._forecasts(models, "test")
        home, windows = self._client.home, self._learner.windows
        kept = {
            "forecasts.csv": test.as_csv(self._client.name),
            "personal.npy": as_npy(models.get("personal", shared)),
            "feeding.json": Feeding(
                layout=self._recipe.layout, meter=home.readings.meter, scaling=windows.encoder.scaling
            ).encode(),
        }
        if windows.implausible:
            kept[IMPLAUSIBLE_FILE] = as_csv(windows.implausible)
        for name, content in kept.items():
            write_atomically(kept_files(self._client.storage, self._task.run) / name, content)
        return Finished(
            scores={"validation": validation.metrics(), "test": test.metrics()},
            importance=importance(self._learner, shared, self._random) if self._recipe.explain else None,
            csv_bytes=home.csv_bytes,
            compressed_bytes=compressed_size(home.readings, self._recipe.layout.columns),
        )

    def _model(self, blob: Blob) -> Tensor:
        """As the server sent it, with this client's private layers."""
        weights = decode_weights(self._blobs[blob], self._recipe.size)
        if (own := self._memory.recall("layers")) is not None:
            weights[self._is_private] = own
        return weights

    def _fitted(self, blob: Blob) -> Tensor:
        """The server cannot train private layers, so the client first fits its own to the shared ones."""
        if not (self._is_private.any() and self._learner.windows.samples("train")):
            return self._model(blob)
        return self._train(self._model(blob), lambda gradient, _: gradient * self._is_private).weights

    def _train(self, weights: Tensor, correct: Correction | None = None) -> Epoch:
        epochs = self._learner.train(
            weights, self._recipe.training.epochs, self._optimizer(), self._random, correct
        )
        return deque(epochs, maxlen=1).pop()

    def _train_with(self, rule: Rule, half: ClientHalf, start: Tensor) -> tuple[Epoch, Floats]:
        shared, training = ~self._is_private, self._recipe.training

        def correct(gradient: Tensor, weights: Tensor) -> Tensor:
            current = weights[shared]
            current.flags.writeable = False  # a change to this copy would be lost without a word
            gradient[shared] = half.correct(gradient[shared], current)
            return gradient

        last = self._train(start, correct)
        steps = training.epochs * math.ceil(len(self._learner.windows.origins("train")) / training.batch_size)
        trained = last.weights[shared]
        extra = half.finish(trained, steps, self._optimizer().learning_rate)
        extra = np.empty(0) if extra is None else extra
        if len(extra) != rule.extra_values(int(shared.sum())) or not np.isfinite(extra).all():
            raise FedloadError(
                "The client half's `finish` must return finite values, as many as the rule's `extra_values`. "
                "To send other weights, change them in place."
            )
        if not is_sound(trained):
            raise FedloadError(
                "The client half's `finish` left weights that are not finite, or far too large."
            )
        last.weights[shared] = trained
        if half.memory is not None:
            self._memory.keep(self._rule_memory, half.memory)
        return last, extra

    def _optimizer(self) -> Optimizer:
        training = self._recipe.training
        rate = training.learning_rate_in(self._task.round)
        return Adam(rate, training.epsilon) if training.optimizer == "adam" else Plain(rate)

    def _explain_update(self, weights: Tensor) -> dict[str, object]:
        started = time.process_time()
        shares = importance(self._learner, weights, self._random)
        seconds = round(time.process_time() - started, 3)
        scores = self._forecasts({"update": weights}, "validation").metrics().get("update", {})
        return {"importance": shares, "shap_seconds": seconds, "r2": scores.get("r2")}

    def _keep_private(self, weights: Tensor) -> None:
        if self._is_private.any():
            self._memory.keep("layers", weights[self._is_private])

    def _forecasts(self, models: Mapping[str, Tensor], period: Period) -> Forecasts:
        learned = {name: self._learner.forecast(weights, period) for name, weights in models.items()}
        return Forecasts.beside_naive(self._learner.windows, period, learned, self._recipe.naive)
