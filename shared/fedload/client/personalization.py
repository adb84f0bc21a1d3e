"""Fine-tuning the final model on one client's own training period."""

from collections.abc import Iterator

import numpy as np

from fedload.basics import DAY, Tensor
from fedload.client.descent import Adam
from fedload.client.learner import Epoch, Learner
from fedload.experiment.schema import PersonalizationSettings

# Each candidate lies this fraction of the way from the global model to the fine-tuned one.
_SHARES = (0.25, 0.5, 0.75, 1.0)
_STANDARD_ERROR_PENALTY = 0.5


def personalize(
    learner: Learner, weights: Tensor, settings: PersonalizationSettings, random: np.random.Generator
) -> dict[str, Tensor]:
    """The fine-tuned weights by method name: `personal` after the most epochs, `personal_N` after fewer.

    A client with no samples to train on, or to check on, keeps the global model under those names.
    """
    if not (methods := settings.methods):
        return {}
    windows = learner.windows
    if not windows.samples("train") or (settings.checked and not windows.samples("validation")):
        return dict.fromkeys(methods.values(), weights)
    epochs = learner.train(weights, max(methods), Adam(settings.learning_rate), random)
    tuned = _checked(learner, weights, epochs) if settings.checked else (epoch.weights for epoch in epochs)
    return {methods[done]: found for done, found in enumerate(tuned, 1) if done in methods}


def _checked(learner: Learner, start: Tensor, epochs: Iterator[Epoch]) -> Iterator[Tensor]:
    """After each epoch, yields the best weights on validation so far, or `start` if none have beaten it."""
    reference = learner.squared_errors(start, "validation")
    layout, origins = learner.windows.layout, learner.windows.origins("validation")
    days = max(int(np.ptp(origins) + layout.horizon) * layout.step // DAY, 2)
    lengths = np.array([len(part) for part in np.array_split(reference, min(days, len(reference)))])
    best, best_gain = start, 0.0
    mean = start
    for done, epoch in enumerate(epochs, 1):
        # A running mean is steadier than the weights at the end of any one epoch.
        mean = mean + (epoch.weights - mean) * (2 / (done + 1))
        for share in _SHARES:
            candidate = start + share * (mean - start)
            gains = reference - learner.squared_errors(candidate, "validation")
            by_day = np.add.reduceat(gains, lengths.cumsum() - lengths) / lengths
            # Subtracting part of the standard error keeps luck from winning a short validation period.
            gain = gains.mean() - _STANDARD_ERROR_PENALTY * np.std(by_day) / np.sqrt(max(len(by_day) - 1, 1))
            if gain > best_gain:
                best, best_gain = candidate, gain
        yield best
