"""The training clients' samples pooled in one table, as centralized training would have them."""

import math
from collections.abc import Sequence

import numpy as np

from fedload.client.batches import Examples, chunks, training_examples, usual_scale
from fedload.client.learner import Learner
from fedload.hashing import random_stream
from fedload_lab.baselines.context import BaselineClient, BaselineContext

MAX_BYTES = 300_000_000  # Above this size, each client gives a random share of its windows.
MAX_VALIDATION_CLIENTS = 40


def gather(context: BaselineContext, members: Sequence[BaselineClient]) -> tuple[Examples, list[Learner]]:
    """The pooled examples, and the clients whose validation periods decide when training stops."""
    recipe = context.recipe
    max_rows = max(MAX_BYTES // (4 * math.prod(recipe.model.input_shape) * len(members)), 1)
    parts, validation_clients = [], []
    for place, member in enumerate(members):
        windows = (learner := context.learner(member)).windows
        random = random_stream(recipe.seed, "pool", client=member.name)
        rows = random.permutation(len(windows.origins("train")))[:max_rows]
        scale = usual_scale(windows)
        parts += [training_examples(windows, chunk, scale) for chunk in chunks(windows, rows, 1)]
        if place % math.ceil(len(members) / MAX_VALIDATION_CLIENTS) == 0:
            validation_clients.append(learner)
    return Examples(*map(np.concatenate, zip(*parts, strict=True))), validation_clients
