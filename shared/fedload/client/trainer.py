"""Local training: the epochs that a client runs in one round. It knows nothing of the aggregation rule."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from fedload.basics import Tensor
from fedload.client.descent import Adam, Correction, Plain
from fedload.client.learner import Epoch, Learner
from fedload.experiment.schema import TrainingSettings


@dataclass(frozen=True)
class Trainer:
    learner: Learner
    settings: TrainingSettings
    round: int
    random: np.random.Generator

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate_in(self.round)

    @property
    def steps(self) -> int:
        """How many optimizer steps `train` takes."""
        batches = math.ceil(len(self.learner.windows.origins("train")) / self.settings.batch_size)
        return self.settings.epochs * batches

    def train(self, weights: Tensor, correct: Correction | None = None) -> Epoch:
        """Gives the last epoch. `correct` may change each gradient before the optimizer follows it."""
        settings, rate = self.settings, self.learning_rate
        optimizer = Adam(rate, settings.epsilon) if settings.optimizer == "adam" else Plain(rate)
        epochs = self.learner.train(weights, settings.epochs, optimizer, self.random, correct)
        return deque(epochs, maxlen=1).pop()
