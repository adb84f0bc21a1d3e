"""Fine-tuning the final model on one client's own training period."""

import numpy as np

from fedload.basics import Tensor
from fedload.client.learner import Learner
from fedload.wire.plan import Recipe


def personalize(
    learner: Learner, weights: Tensor, recipe: Recipe, random: np.random.Generator
) -> dict[str, Tensor]:
    """Weights by method: `personal` after the most epochs asked for, `personal_N` after fewer.

    A client with no training samples keeps the global model under those names.
    """
    asked = sorted(set(recipe.personalization.epochs))
    if not asked:
        return {}
    methods = {epochs: f"personal_{epochs}" for epochs in asked} | {asked[-1]: "personal"}
    if not learner.windows.origins("train").size:
        return dict.fromkeys(methods.values(), weights)
    training = learner.train(weights, asked[-1], recipe.learning_rate, random)
    return {methods[done]: epoch.weights for done, epoch in enumerate(training, 1) if done in methods}
