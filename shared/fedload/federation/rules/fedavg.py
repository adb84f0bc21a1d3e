"""FedAvg (McMahan et al., 2017): w + sum_k p_k (w_k - w), p_k being a share of the samples."""

from collections.abc import Sequence

import numpy as np

from fedload.basics import Tensor
from fedload.federation.rules.base import Update


def fedavg(model: Tensor, updates: Sequence[Update]) -> Tensor:
    samples = sum(update.samples for update in updates)
    start = model.astype(np.float64)
    change = sum(update.samples / samples * (update.weights - start) for update in updates)
    return (start + change).astype(np.float32)
