"""The three tasks that involve a model: train, evaluate and finish."""

from collections import deque
from collections.abc import Mapping

from fedload.basics import Mask, Period, Tensor
from fedload.client.descent import Adam
from fedload.client.forecaster import Feeding
from fedload.client.identity import Client, kept_files
from fedload.client.learner import Epoch, Learner
from fedload.client.personalization import personalize
from fedload.client.private_layers import PrivateLayers
from fedload.client.runtime import open_plan
from fedload.evaluation.forecasts import Forecasts
from fedload.evaluation.gain import compressed_size
from fedload.files import as_npy, write_atomically
from fedload.hashing import random_stream
from fedload.wire.buffers import decode_weights, encode_weights
from fedload.wire.reports import Evaluated, Finished, Trained
from fedload.wire.tasks import Blob, ModelTask


class ModelWork:
    def __init__(self, task: ModelTask, client: Client, blobs: Mapping[Blob, bytes]) -> None:
        self._task = task
        self._client = client
        self._recipe, runtime = open_plan(blobs["plan"], client.model_file)
        self._learner = Learner(runtime, client.windows(self._recipe.layout))
        self._random = random_stream(self._recipe.seed, task.kind, task.round, client.name)
        self._is_private = self._recipe.private_weights()
        self._private = PrivateLayers(client.storage / "private" / task.run)
        self._weights = decode_weights(blobs["model"], self._recipe.size)
        if (own := self._private.before(task.step)) is not None:
            self._weights[self._is_private] = own

    def train(self) -> tuple[Trained, bytes]:
        last = self._train()
        return Trained(loss=round(last.loss, 6)), encode_weights(last.weights[~self._is_private])

    def evaluate(self) -> Evaluated:
        scores = self._forecasts({"global": self._global_model()}, "validation").metrics()
        return Evaluated(metrics={"rmse": scores["global"]["rmse"]} if scores else {})

    def finish(self) -> Finished:
        models = {"global": self._global_model()}
        models |= personalize(self._learner, models["global"], self._recipe.personalization, self._random)
        validation, test = self._forecasts(models, "validation"), self._forecasts(models, "test")
        home, windows = self._client.home, self._learner.windows
        feeding = Feeding(
            layout=self._recipe.layout, meter=home.readings.meter, scaling=windows.encoder.scaling
        )
        kept = {
            "forecasts.csv": test.as_csv(self._client.name),
            "personal.npy": as_npy(models.get("personal", models["global"])),
            "feeding.json": feeding.encode(),
        }
        for name, content in kept.items():
            write_atomically(kept_files(self._client.storage, self._task.run) / name, content)
        return Finished(
            scores={"validation": validation.metrics(), "test": test.metrics()},
            csv_bytes=home.csv_bytes,
            compressed_bytes=compressed_size(home.readings, self._recipe.layout.columns),
        )

    def _global_model(self) -> Tensor:
        """With private layers, which the server cannot train, the client first fits its own to it."""
        if not (self._is_private.any() and self._learner.windows.samples("train")):
            return self._weights
        return self._train(self._is_private).weights

    def _train(self, trainable: Mask | None = None) -> Epoch:
        training = self._recipe.training
        rounds_left = max(training.rounds - self._task.round + 1, 1)
        adam = Adam(
            training.learning_rate * (rounds_left / training.rounds if training.decay else 1),
            training.epsilon,
        )
        epochs = self._learner.train(self._weights, training.epochs, adam, self._random, trainable)
        [last] = deque(epochs, maxlen=1)
        if self._is_private.any():
            self._private.save(self._task.step, last.weights[self._is_private])
        return last

    def _forecasts(self, models: Mapping[str, Tensor], period: Period) -> Forecasts:
        learned = {name: self._learner.forecast(weights, period) for name, weights in models.items()}
        return Forecasts.beside_naive(self._learner.windows, period, learned, self._recipe.naive)
