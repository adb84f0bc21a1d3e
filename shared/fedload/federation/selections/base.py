"""What a selection knows. A selection is a function that picks the clients that train next."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Candidate(NamedTuple):
    """A field is None until the client has trained. A masked run fills only `name` and `last_round`."""

    name: str
    samples: int | None
    last_round: int | None  # the latest round that its update counted in
    loss: float | None  # its mean training loss in that round
    seconds: float | None  # how long that update took, from the task's issue to its arrival
    metrics: Mapping[str, float]  # the numbers that a user's trainer returned with it


class Selection(NamedTuple):
    round: int
    size: int  # how many clients to pick
    candidates: Sequence[Candidate]  # in client order
    random: np.random.Generator  # The run's seed and the round's number decide this stream.
