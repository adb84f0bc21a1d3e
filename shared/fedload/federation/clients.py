"""The table of a run's clients. A step reads and changes only the rows of those that take part."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from fedload.basics import Role
from fedload.protocol.results import Finished, MeterFacts, Surveyed, Trained


@dataclass(frozen=True, slots=True)
class ClientRow:
    role: Role
    data: str | None = None  # the hash of its readings
    is_slow: bool = False  # whether the experiment delays its updates
    is_faulty: bool = False  # whether the experiment corrupts its updates
    left_out: str | None = None  # why it takes no further part in the run
    survey: Surveyed | None = None
    cluster: int | None = None  # None without clustering, or if it has no training data to summarize
    accepted: int | None = None  # the number of its last accepted train or evaluate task
    trained: Trained | None = None  # its latest training result
    last_round: int | None = None  # the latest round that its update counted in
    seconds: float | None = None  # how long that update took, from the task's issue to its arrival
    finished: Finished | None = None
    noisy_sums: int = 0  # how many sums with noise it has joined
    meter: MeterFacts | None = None  # Only a daily job, and a run with feeders, keep this.
    has_forecast: bool = False  # in a daily job
    is_sampled: bool = True  # Without `data.sample`, the sample is the whole fleet.

    @property
    def samples(self) -> int:
        """The number of the client's training samples."""
        if self.survey:
            return self.survey.train
        return (self.trained and self.trained.samples) or 0


class Rosters:
    """Lists of clients by what they can do. They are cached, since building them scans the whole table."""

    def __init__(self, rows: Mapping[str, ClientRow]) -> None:
        active = {name: row for name, row in rows.items() if row.left_out is None}
        validating = [name for name, row in active.items() if row.survey and row.survey.validation]
        self.sample_size = sum(row.is_sampled for row in rows.values())
        self.active = [name for name, row in active.items() if row.is_sampled]
        self.left_out = {name: row.left_out for name, row in rows.items() if row.left_out is not None}
        # Nobody knows the samples of a client outside the sample until it is drawn.
        self.able_to_train = [
            name
            for name, row in active.items()
            if row.role == "train" and (row.samples or not row.is_sampled)
        ]
        self.able_to_validate = validating
        # The training clients evaluate only if no testing client has validation samples.
        self.evaluators = [name for name in validating if active[name].role == "test"] or validating
        self.cluster_sizes = Counter(active[name].cluster or 0 for name in self.able_to_train)

    @staticmethod
    def inputs(row: ClientRow) -> object:
        """The parts of a row that can change a roster."""
        return row.left_out, row.survey, row.cluster


class ClientTable(Mapping[str, ClientRow]):
    """Rows by client, in client order, which is the order of their names.

    `updated` copies only the rows that have changed since the last commit, and shares the rest.
    """

    def __init__(self, committed: dict[str, ClientRow], changed: dict[str, ClientRow] | None = None) -> None:
        self._committed = committed
        self.changed = changed or {}

    def __getitem__(self, client: str) -> ClientRow:
        return self.changed.get(client) or self._committed[client]

    def __iter__(self) -> Iterator[str]:
        return iter(self._committed)

    def __len__(self) -> int:
        return len(self._committed)

    @cached_property
    def rosters(self) -> Rosters:
        return Rosters(self._committed | self.changed)

    @property
    def sampled_share(self) -> float:
        return self.rosters.sample_size / len(self)

    def updated(self, rows: Mapping[str, ClientRow]) -> "ClientTable":
        table = ClientTable(self._committed, self.changed | dict(rows))
        if all(Rosters.inputs(row) == Rosters.inputs(self[client]) for client, row in rows.items()):
            table.rosters = self.rosters
        return table

    def mark_committed(self) -> None:
        """Call this once the changed rows are stored. Earlier versions of this table are then stale."""
        self._committed.update(self.changed)
        self.changed = {}
