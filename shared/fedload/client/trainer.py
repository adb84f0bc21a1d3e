"""Local training: the epochs that a client runs in one round. It knows nothing of the aggregation rule."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedload.basics import Tensor
from fedload.client.descent import Adam, Correction, Optimizer, Plain
from fedload.client.learner import Learner
from fedload.experiment.schema import TrainingSettings


class Training(NamedTuple):
    weights: Tensor
    loss: float
    steps: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Trainer:
    learner: Learner
    settings: TrainingSettings
    round: int
    random: np.random.Generator

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate_in(self.round)

    def optimizer(self, learning_rate: float) -> Optimizer:
        is_adam = self.settings.optimizer == "adam"
        return Adam(learning_rate, self.settings.epsilon) if is_adam else Plain(learning_rate)

    def train(self, start: Tensor, correct: Correction | None = None) -> Training:
        """The loss is the last epoch's. `correct` may change each gradient before it is followed."""
        settings, optimizer = self.settings, self.optimizer(self.learning_rate)
        [last] = deque(self.learner.train(start, settings.epochs, optimizer, self.random, correct), maxlen=1)
        batches = math.ceil(len(self.learner.windows.origins("train")) / settings.batch_size)
        return Training(last.weights, last.loss, settings.epochs * batches, {})
