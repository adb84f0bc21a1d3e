"""The `local` and `pooled` baselines: the run's model, trained at length from its seed's first weights."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from statistics import fmean, median

import numpy as np

from fedload.basics import Tensor
from fedload.client.batches import Examples, batches
from fedload.client.descent import Adam, Descent
from fedload.client.learner import Learner, predict
from fedload.client.runtime import Runtime
from fedload.hashing import random_stream
from fedload_lab.baselines.context import BaselineContext
from fedload_lab.baselines.pool import Pool, Validation

MIN_STEPS = 2000  # Even a short history gets this many optimizer steps.
CHECKS = 40
PATIENCE = 10


def train_local(context: BaselineContext, learner: Learner, client: str) -> Tensor:
    if not learner.windows.samples("train"):
        return context.first_model
    if not learner.windows.samples("validation"):
        learner = _with_own_validation(learner)
    random = random_stream(context.recipe.seed, "local", client=client)
    stream = chain.from_iterable(learner.shuffled_batches(random) for _ in count())
    validation = Validation.of(learner.windows)
    return _train(context, stream, len(learner.windows.origins("train")), [validation] if validation else [])


def _with_own_validation(learner: Learner) -> Learner:
    """Holds out the last quarter of the training period for validation, so the model does not overfit."""
    windows = learner.windows
    origins = windows.origins("train")
    start, end = windows.layout.span("train")
    cut = int(windows.readings.times(origins)[3 * len(origins) // 4])
    held_out = windows.split_at((start, cut, end, end), windows.encoder.scaling)
    return Learner(learner.runtime, held_out) if held_out.samples("train") else learner


def train_pooled(context: BaselineContext, pool: Pool) -> Tensor:
    examples = pool.examples
    random = random_stream(context.recipe.seed, "pooled")
    size, rows = context.runtime.batch_size, len(examples.inputs)

    def stream() -> Iterator[Examples]:
        while True:
            order = random.permutation(rows)
            for start in range(0, rows, 32 * size):
                yield from batches((part[order[start : start + 32 * size]] for part in examples), size)

    return _train(context, stream(), rows, pool.validations)


def _train(
    context: BaselineContext, stream: Iterator[Examples], rows: int, validations: Sequence[Validation]
) -> Tensor:
    """Trains for as many epochs as a client could have in the run. Keeps the best weights on validation."""
    recipe = context.recipe
    epochs = recipe.training.rounds * recipe.training.epochs + max(recipe.personalization.epochs, default=0)
    steps = max(epochs * rows // context.runtime.batch_size, MIN_STEPS)
    descent = Descent(context.runtime, context.first_model, random_stream(recipe.seed, "baseline draws"))
    error = _validation_error(context.runtime, validations)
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


def _validation_error(runtime: Runtime, validations: Sequence[Validation]) -> Callable[[Tensor], float]:
    """The validation error of given weights. With no samples it is constant, so the last weights win."""
    if not validations:
        return lambda _: 0
    shares = capped_shares([each.usual_scale for each in validations])
    return lambda weights: fmean(
        share * np.sqrt(np.nanmean((predict(runtime, weights, encoded)[..., 0] - actual) ** 2))
        for share, (encoded, actual, _) in zip(shares, validations, strict=True)
    )


def capped_shares(scales: Sequence[float]) -> list[float]:
    """Caps a site's weight at ten median clients, so that it cannot decide alone when training stops."""
    most = 10 * median(scales)
    return [min(most / scale, 1) for scale in scales]
