"""A trainer of your own: first-order Per-FedAvg (Fallah, Mokhtari and Ozdaglar, 2020).

The fleet learns a model that does well after one step on a client's own data. So a client steps ahead on one
batch, takes the gradient there on the next, and applies that gradient where it stood. Run it with

    fedload run examples/methods.toml --set training.trainer=examples/per_fedavg.py:PerFedAvg
"""

from dataclasses import dataclass

from fedload.basics import Floats
from fedload.client.trainers import LocalClient, TrainerResult


@dataclass
class PerFedAvg:
    alpha: float = 0.001  # the length of the step ahead. On real homes, 0.01 diverges.

    def train(self, client: LocalClient) -> TrainerResult:
        if client.is_final:
            return TrainerResult(0 * client.weights, self.adapted(client))
        weights, step = client.weights, client.optimizer()
        for first, second in zip(client.batches(), client.batches(), strict=True):
            ahead = weights - self.alpha * client.gradient(weights, first, personal=True)[0]
            weights = step(weights, client.gradient(ahead, second)[0])
        return TrainerResult(weights - client.weights)

    def adapted(self, client: LocalClient) -> Floats:
        """The paper takes one step on one batch. A home's batches are noisy, so this one uses them all."""
        gradients = [client.gradient(client.weights, batch, personal=True)[0] for batch in client.batches(1)]
        return client.weights - self.alpha * sum(gradients) / len(gradients)
