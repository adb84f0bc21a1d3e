"""The run's model on one client: the plan, the client's samples, and any private layers."""

from collections.abc import Mapping

import numpy as np

from fedload.basics import Floats, Period, Tensor
from fedload.client.identity import Client, make_windows
from fedload.client.learner import Learner
from fedload.client.runtime import open_plan
from fedload.client.store import ClientStore, StoredVector
from fedload.client.trainer import Trainer
from fedload.errors import DisclosableError
from fedload.evaluation.forecasts import Forecasts
from fedload.hashing import random_stream
from fedload.protocol.buffers import decode_weights
from fedload.protocol.tasks import Blob, Downloads, ModelTask, Train
from fedload.series.layout import Layout
from fedload.series.windows import Windows


class LocalModel:
    def __init__(self, task: ModelTask, client: Client, blobs: Downloads, store: ClientStore) -> None:
        self.recipe, runtime = open_plan(blobs["plan"], client.user_files)
        layout = self.recipe.layout
        if isinstance(task, Train) and task.is_unsurveyed:
            self.learner = Learner(runtime, _checked_windows(client, layout, task.unit))
        else:
            self.learner = Learner(runtime, client.windows(layout))
        self.random = random_stream(self.recipe.seed, task.activity, task.round, client.name)
        self.trainer = Trainer(self.learner, self.recipe.training, task.round, self.random)
        self._is_private = self.recipe.private_weights()
        self.is_shared = ~self._is_private
        self._private_layers = StoredVector(store, "layers")
        self._blobs = blobs

    def received(self, blob: Blob) -> Tensor:
        """The weights that the server sent, with this client's private layers in place."""
        weights = decode_weights(self._blobs[blob], self.recipe.size)
        if (own := self._private_layers.load()) is not None:
            weights[self._is_private] = own
        return weights

    def fitted(self, blob: Blob) -> Tensor:
        """Fits the private layers to the received shared ones, since the server cannot train them."""
        if not (self._is_private.any() and self.learner.windows.samples("train")):
            return self.received(blob)
        received = self.received(blob)
        trained = self.trainer.train(received, lambda gradient, _: gradient * self._is_private).weights
        return np.where(self._is_private, trained, received)  # Shared statistics move without a gradient.

    def save_private_layers(self, weights: Tensor) -> None:
        if self._is_private.any():
            self._private_layers.save(weights[self._is_private])

    def forecasts(
        self, methods: Mapping[str, Tensor], period: Period, adaptive: Floats | None = None
    ) -> Forecasts:
        learned = {name: self.learner.forecast(weights, period) for name, weights in methods.items()}
        if adaptive is not None:
            learned["adaptive"] = adaptive
        return Forecasts.beside_naive(self.learner.windows, period, learned, self.recipe.naive)


def _checked_windows(client: Client, layout: Layout, unit: str | None) -> Windows:
    """A client outside the sample checks for itself what the opening checks for the others.

    It is seldom drawn twice, so its windows are not cached.
    """
    if (client.data.readings.meter.unit, client.data.readings.step) != (unit, layout.step):
        raise DisclosableError("Its readings have another unit or step than the run's.")
    if not (windows := make_windows(client.data, layout)).samples("train"):
        raise DisclosableError("It has too few readings to train on.")
    return windows
