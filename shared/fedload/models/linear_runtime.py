"""The linear model's two functions in NumPy. LiteRT graphs would be many times larger than its weights."""

import numpy as np

from fedload.basics import Tensor
from fedload.models.loss import loss_factors, robust_loss
from fedload.models.spec import Graphs, Layer, ModelSpec


def linear_export(spec: ModelSpec) -> tuple[Graphs, Tensor]:
    size = (spec.input_shape[-1] + 1) * spec.outputs
    return Graphs((Layer(name="output", start=0, size=size),), b"", b""), np.zeros(size, np.float32)


class LinearRuntime:
    """Runs the linear model. It uses `einsum`, since BLAS may sum in an order that depends on threads."""

    draws = statistics = 0

    def __init__(self, spec: ModelSpec) -> None:
        self.batch_size = spec.batch_size
        self.output_shape = spec.output_shape
        self._l2, self._loss, self._delta = spec.l2, spec.loss, spec.huber_delta

    def gradient(self, weights: Tensor, *examples: Tensor) -> tuple[Tensor, float]:
        inputs, targets, sample_weight, error_scale = examples
        kernel, _ = self._split(weights)
        errors = error_scale[..., None] * (targets[..., None] - self.predict(weights, inputs))
        slopes = loss_factors(errors, (errors < 0).astype(np.float32)).astype(np.float32)
        losses, point = sample_weight[..., None] * errors * slopes, errors[..., 0]
        if self._loss == "mse":
            slopes[..., 0] *= 2  # The derivative of a square is twice the error.
        else:
            slopes[..., 0] = (
                point.clip(-self._delta, self._delta) if self._loss == "huber" else 1 - 2 * (point < 0)
            )
            losses[..., 0] = sample_weight * robust_loss(point, slopes[..., 0], self._loss)
        loss = losses.sum() + self._l2 * (kernel**2).sum()
        upstream = -(sample_weight * error_scale)[..., None] * slopes
        to_kernel = np.einsum("bhf,bho->fo", inputs, upstream) + 2 * self._l2 * kernel
        return np.concatenate([to_kernel.ravel(), upstream.sum(axis=(0, 1))]), float(loss)

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        kernel, bias = self._split(weights)
        outputs: Tensor = np.einsum("bhf,fo->bho", inputs, kernel) + bias
        return outputs

    def constrain(self, weights: Tensor) -> Tensor:
        return weights

    def _split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        rows = weights.reshape(-1, self.output_shape[1])
        return rows[:-1], rows[-1]
