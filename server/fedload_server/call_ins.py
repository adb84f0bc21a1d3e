"""When clients call in. A request that waits for a task holds a thread, so a large fleet must come back."""

import math
from zlib import crc32

from fedload.federation.engine import Engine

MAX_WAITING = 2000  # Up to this many clients may each hold a request open.
CALLS_PER_SECOND = 100  # By default, a larger fleet calls at this rate while it is idle.


def call_in_interval(chosen: int, enrolled: int) -> int:
    """The seconds between two calls of an idle client, or 0 if clients wait on an open request instead."""
    return chosen or (math.ceil(enrolled / CALLS_PER_SECOND) if enrolled > MAX_WAITING else 0)


def seconds_to_next_call(client: str, period: float, now: float) -> int:
    """Each client has its own time within the period, so the fleet's calls spread evenly over it."""
    offset = crc32(client.encode()) / 2**32 * period
    # Rounding up keeps a client from calling just before its time, and then again at it.
    return max(math.ceil((offset - now) % period), 1)


def busy_period(engine: Engine, client: str, interval: int) -> float:
    """The seconds between a client's calls. They are fewer if the run's next step may well need it."""
    clients = engine.run.clients
    row = clients.get(client)
    evaluates = row and row.role == "test" and row.survey  # Only a client of the sample has a survey.
    if not (evaluates or engine.has_answered(client)):
        return interval
    busy = engine.task_count + len(clients.rosters.evaluators)
    # The busy clients together call no more often than the whole idle fleet may.
    quickest = min(interval * busy / len(clients), busy / CALLS_PER_SECOND)
    # A step that drags on is waiting for a client that has gone, so the others slow down.
    return min(max(quickest, engine.step_seconds() / 4, 1), interval)
