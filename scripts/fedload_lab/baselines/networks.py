"""`local` and `pooled`: the run's own model, from the same first weights, with a generous budget."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from statistics import fmean

import numpy as np

from fedload.basics import Tensor
from fedload.client.batches import Examples, batches
from fedload.client.descent import Adam, Descent
from fedload.client.learner import Learner
from fedload.hashing import random_stream
from fedload_lab.baselines.pool import gather
from fedload_lab.baselines.setting import Member, Setting

LEAST_STEPS = 2000  # however short a history is
CHECKS = 40
PATIENCE = 10


def train_local(setting: Setting, learner: Learner, client: str) -> Tensor:
    if not learner.windows.samples("train"):
        return setting.first_model
    random = random_stream(setting.recipe.seed, "local", client=client)
    stream = chain.from_iterable(learner.shuffled_batches(random) for _ in count())
    return _train(setting, stream, len(learner.windows.origins("train")), [learner])


def train_pooled(setting: Setting, members: Sequence[Member]) -> Tensor:
    examples, judges = gather(setting, members)
    random = random_stream(setting.recipe.seed, "pooled")
    size, rows = setting.runtime.batch_size, len(examples.inputs)

    def stream() -> Iterator[Examples]:
        while True:
            order = random.permutation(rows)
            for start in range(0, rows, 32 * size):
                yield from batches((part[order[start : start + 32 * size]] for part in examples), size)

    return _train(setting, stream(), rows, judges)


def _train(setting: Setting, stream: Iterator[Examples], rows: int, judges: Sequence[Learner]) -> Tensor:
    """For as many epochs as a client could have had in the run, keeping what is best on validation."""
    recipe = setting.recipe
    epochs = recipe.training.rounds * recipe.training.epochs + max(recipe.personalization.epochs, default=0)
    steps = max(epochs * rows // setting.runtime.batch_size, LEAST_STEPS)
    descent = Descent(setting.runtime, setting.first_model)
    error = _validation_error(judges)
    best, least_error, last_gain = descent.weights, np.inf, 0
    mean, taken = descent.weights, 0
    # Checks start close together, since a short history is overfitted within a few steps.
    for check, until in enumerate(
        np.ceil(steps * np.linspace(0, 1, CHECKS + 1)[1:] ** 2).astype(int).tolist(), 1
    ):
        descent.follow(
            islice(stream, until - taken), Adam(recipe.training.learning_rate * (1 - taken / steps))
        )
        mean, taken = mean + (descent.weights - mean) * max(1 / check, 0.4), until
        if (found := error(mean)) <= least_error:
            best, least_error, last_gain = mean, found, check
        if check - last_gain >= PATIENCE:
            break
    return best


def _validation_error(learners: Sequence[Learner]) -> Callable[[Tensor], float]:
    """With no validation samples it is always the same, and the last weights are kept."""
    able = [learner for learner in learners if learner.windows.samples("validation")]
    return lambda weights: fmean(
        [np.sqrt(each.squared_errors(weights, "validation").mean()) for each in able] or [0]
    )
