"""The training clients' samples pooled in one table, as centralized training would have them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats
from fedload.client.batches import Examples, chunks, training_examples, usual_scale
from fedload.hashing import random_stream
from fedload.series.encoders.base import Encoded
from fedload.series.windows import Windows
from fedload_lab.baselines.context import BaselineClient, BaselineContext
from fedload_lab.runs.workers import Workers

MAX_BYTES = 300_000_000  # Above this size, each client gives a random share of its windows.
MAX_VALIDATION_CLIENTS = 40


class Validation(NamedTuple):
    """One client's validation period."""

    encoded: Encoded
    actual: Floats
    usual_scale: float

    @classmethod
    def of(cls, windows: Windows) -> "Validation | None":
        """A very long period is thinned, so that those of all clients fit in memory."""
        if not windows.samples("validation"):
            return None
        origins = windows.origins("validation")
        stride = math.ceil(len(origins) * windows.window_bytes * MAX_VALIDATION_CLIENTS / MAX_BYTES) | 1
        rows = np.arange(0, len(origins), stride)
        return cls(windows.encoded("validation", rows), windows.actuals(origins[rows]), usual_scale(windows))


class Pool(NamedTuple):
    examples: Examples
    validations: list[Validation]  # These decide when training stops.


def gather(context: BaselineContext, members: Sequence[BaselineClient], workers: Workers) -> Pool:
    """Each client's part comes from the worker that has encoded its readings already."""
    max_rows = max(MAX_BYTES // (4 * math.prod(context.recipe.model.input_shape) * len(members)), 1)
    every = math.ceil(len(members) / MAX_VALIDATION_CLIENTS)
    started = [
        workers.submit(partial(_part, context, member, max_rows, place % every == 0), member.name)
        for place, member in enumerate(members)
    ]
    parts = [each.result() for each in started]
    return Pool(
        _joined([part.examples for part in parts]), [each for part in parts for each in part.validations]
    )


def _part(context: BaselineContext, member: BaselineClient, max_rows: int, validates: bool) -> Pool:
    windows = context.learner(member).windows
    random, scale = random_stream(context.recipe.seed, "pool", client=member.name), usual_scale(windows)
    rows = random.permutation(len(windows.origins("train")))[:max_rows]
    examples = _joined([training_examples(windows, chunk, scale) for chunk in chunks(windows, rows, 1)])
    validation = Validation.of(windows) if validates else None
    return Pool(examples, [validation] if validation else [])


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
