"""A trainer of your own: distillation from the global model, as in FedGKD (Yao et al., 2021).

The model that the client was sent is the teacher. The student's loss is (1 - share) times its squared error,
plus share times its squared distance from the teacher's forecast. That has the same gradient as the squared
error against a blend of the two targets. Run it with

    fedload run examples/methods.toml --set training.trainer=examples/distillation.py:distill
"""

import numpy as np

from fedload.client.trainers import LocalClient, TrainerResult


def distill(client: LocalClient, share: float = 0.1) -> TrainerResult:
    student, step, gaps = client.weights, client.optimizer(), []
    for batch in client.batches():
        teacher = client.predict(client.weights, batch.inputs)[..., 0]
        blend = (1 - share) * batch.targets + share * teacher
        gradient, _ = client.gradient(student, batch._replace(targets=blend))
        student = step(student, gradient)
        gaps.append(np.sum(batch.sample_weight * np.abs(batch.targets - teacher)))
    return TrainerResult(student - client.weights, metrics={"teacher_mae": float(np.mean(gaps))})
