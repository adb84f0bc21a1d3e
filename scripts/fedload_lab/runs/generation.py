"""Generated clients: variations of real homes, for a fleet that is larger than any data set.

A generated client's load is its home's, times three random factors that each have a mean of 1: one for the
client's size, one for each day and one for each step. No reading moves in time, so the home's gaps stay, and
no period learns of another. The name alone decides the factors.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fedload.basics import DAY, Floats
from fedload.errors import FedloadError
from fedload.federation.sampling import SEPARATOR
from fedload.hashing import random_stream
from fedload.series.readings import TARGET, Readings

# These are the standard deviations of the factors' logarithms.
SIZE_SPREAD, DAY_SPREAD, STEP_SPREAD = 0.3, 0.1, 0.1


def generated_names(homes: Collection[str], count: int) -> dict[str, str]:
    """The home of each client, in client order. Every home has the same number of clients, or one more."""
    if count < len(homes):
        raise FedloadError(
            f"data.generate must be at least the data set's {len(homes):,} homes. data.clients chooses fewer."
        )
    each, rest = divmod(count, len(homes))
    names = (
        (f"{home}{SEPARATOR}{number}", home)
        for place, home in enumerate(homes)
        for number in range(1, 1 + each + (place < rest))
    )
    return dict(sorted(names))


def generate(home: Readings, name: str) -> Readings:
    random = random_stream(0, "generate", client=name)

    def factors(spread: float, count: int) -> Floats:
        return random.lognormal(-(spread**2) / 2, spread, count)

    days = home.times(np.arange(len(home.power))) // DAY - home.start // DAY
    [size] = factors(SIZE_SPREAD, 1).tolist()
    power = home.power * size * factors(DAY_SPREAD, days[-1] + 1)[days] * factors(STEP_SPREAD, len(days))
    meter = home.meter.model_copy(update={"capacity": home.meter.capacity and home.meter.capacity * size})
    return replace(home, meter=meter, columns=home.columns | {TARGET: power})
