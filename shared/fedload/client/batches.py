"""Windows as batches of the fixed size that a plan takes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fedload.basics import Indices, Tensor
from fedload.series.windows import Windows

# Windows are encoded this many at a time, so memory does not grow with a client's history.
_ROWS_AT_ONCE = 1024


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    emphasis: Tensor  # each target's share of the batch's loss; zero for gaps and padding


def training_batches(windows: Windows, origins: Indices, size: int) -> Iterator[Batch]:
    for chunk in chunks(origins, size):
        inputs, offset, scale = windows.encoder.encode(chunk)
        targets = ((windows.actuals(chunk) - offset) / scale).astype(np.float32)
        present = in_batches((~np.isnan(targets)).astype(np.float32), size)
        emphasis = present / present.sum(axis=(1, 2), keepdims=True)
        yield from map(Batch, in_batches(inputs, size), in_batches(np.nan_to_num(targets), size), emphasis)


def chunks(origins: Indices, batch_size: int) -> Iterator[Indices]:
    length = max(_ROWS_AT_ONCE // batch_size, 1) * batch_size
    for start in range(0, len(origins), length):
        yield origins[start : start + length]


def in_batches(rows: Tensor, size: int) -> Tensor:
    """Add a leading axis of batches, the last of them padded with zeros."""
    padding = np.zeros((-len(rows) % size, *rows.shape[1:]), np.float32)
    return np.concatenate([rows, padding]).reshape(-1, size, *rows.shape[1:])
