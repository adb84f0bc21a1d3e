"""Windows as batches of the fixed size that a plan takes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fedload.basics import Indices, Tensor
from fedload.series.windows import Windows


class Examples(NamedTuple):
    """A row for each window. A plan's `gradient` takes these, in this order."""

    inputs: Tensor
    targets: Tensor
    sample_weight: Tensor  # The weights are zero for gaps and padding, and add up to one within a batch.
    # This is the window's scale divided by the client's mean scale, so that errors weigh as they do in kW.
    error_scale: Tensor


def training_examples(windows: Windows, rows: Indices, usual_scale: float) -> Examples:
    inputs, offset, scale, _ = windows.encoded("train", rows)
    targets = (windows.actuals(windows.origins("train")[rows]) - offset) / scale
    is_known = ~np.isnan(targets)
    parts = np.where(is_known, targets, 0), is_known, scale / usual_scale
    return Examples(inputs, *(part.astype(np.float32) for part in parts))


def usual_scale(windows: Windows) -> float:
    rows = np.arange(0, len(windows.origins("train")), max(len(windows.origins("train")) // 200, 1))
    return float(windows.encoded("train", rows).scale.mean())


def batches(examples: Iterable[Tensor], size: int) -> Iterator[Examples]:
    rows, *others = examples
    # Batch normalization sees the padding too, so it repeats real inputs. Its sample weights are zero.
    padding = -len(rows) % size
    rows = np.concatenate([rows, np.resize(rows[:size], (padding, *rows.shape[1:]))]) if padding else rows
    inputs = rows.reshape(-1, size, *rows.shape[1:])
    targets, sample_weight, error_scale = (in_batches(part, size) for part in others)
    counts = np.maximum(sample_weight.sum(axis=(1, 2), keepdims=True), 1)  # a batch may hold only gaps
    return map(Examples, inputs, targets, sample_weight / counts, error_scale)


def chunks(windows: Windows, rows: Indices, batch_size: int) -> Iterator[Indices]:
    """Splits rows into chunks of whole batches, so that memory does not grow with a client's history."""
    length = max(windows.rows_at_once // batch_size, 1) * batch_size
    for start in range(0, len(rows), length):
        yield rows[start : start + length]


def in_batches(rows: Tensor, size: int) -> Tensor:
    """Add a leading axis of batches, the last of them padded with zeros."""
    if missing := -len(rows) % size:
        rows = np.concatenate([rows, np.zeros((missing, *rows.shape[1:]), np.float32)])
    return rows.reshape(-1, size, *rows.shape[1:])
