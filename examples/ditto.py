"""A trainer of your own: Ditto (Li, Hu, Beirami and Smith, 2021). Run it with methods.toml.

Each client trains the global model w as usual. It also keeps a personal model v, which follows the
gradient of its own loss plus pull / 2 * |v - w|^2.
"""

import numpy as np

from fedload.client.trainers import LocalClient, TrainerResult


def ditto(client: LocalClient, pull: float = 0.01) -> TrainerResult:
    trained = client.train(client.weights)

    personal = client.memory.get("personal", client.weights)
    step = client.optimizer()
    for batch in client.batches():
        gradient, _ = client.gradient(personal, batch, personal=True)
        personal = step(personal, gradient + pull * (personal - client.weights))
    client.memory["personal"] = personal

    distance = float(np.linalg.norm(personal - client.weights))
    return TrainerResult(trained - client.weights, personal, {"distance": distance})
