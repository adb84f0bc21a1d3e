"""One queue of runs, and the engine of the one that is under way."""

from dataclasses import dataclass, field

from fedload.experiment.links import Link
from fedload.federation.engine import Engine
from fedload_server.store import RunKind


@dataclass(eq=False)
class Lane:
    kind: RunKind
    engine: Engine | None = None
    links: dict[str, Link] = field(default_factory=dict)
    next_search: float = 0  # when to look again for clients that have gone
    unstored: Engine | None = None  # the engine whose last step could not be stored
