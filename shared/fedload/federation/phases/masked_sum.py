"""The server's side of a masked sum: one phase that makes four trips, and then hands over the total.

Each trip's state is stored before the next trip's tasks go out. So after a crash the server asks for the
same shares again, and never for the other kind.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Generic, Literal, NamedTuple, TypeAlias

import numpy as np

from fedload.basics import Indices
from fedload.errors import FedloadError
from fedload.federation.phases.base import Closed, Phase, RunT
from fedload.federation.resources import Resources
from fedload.hashing import random_stream
from fedload.privacy.ciphers import is_public_key
from fedload.privacy.graph import Graph, graph_for
from fedload.privacy.masking import BOX_BYTES, PUBLIC_BYTES, unmask
from fedload.privacy.shamir import SHARE_BYTES
from fedload.privacy.vectors import NUMBER_WORDS, VectorSum, decode_vector
from fedload.protocol.masking import Inbox, Masked, PublicKeys, Revealed, SealedShares, Terms
from fedload.protocol.tasks import JoinSum, ShareSeeds, Task, TaskHeader, Unmask

Reply: TypeAlias = PublicKeys | SealedShares | Masked | Revealed


class Total(NamedTuple):
    clients: tuple[str, ...]  # the survivors, whose vectors are in the sum
    numbers: list[float]
    weights: Indices


@dataclass(frozen=True, kw_only=True)
class MaskedSumPhase(Phase[RunT, Reply], Generic[RunT]):
    """A subclass says what is summed, and what the total changes."""

    sends_update: ClassVar[bool] = True  # Otherwise the weights travel in the report, after the numbers.

    terms: Terms
    asked: tuple[str, ...]  # the clients of this trip, in client order
    trip: Literal["keys", "shares", "vectors", "unmask"] = "keys"
    keys: dict[str, bytes] = field(default_factory=dict)  # by client, in the order of the graph's ring
    boxes: dict[str, bytes] = field(default_factory=dict)  # by sender; emptied once they are delivered
    min_groups: dict[str, int] = field(default_factory=dict)  # of the devices that ask for a larger group
    masked_total: str | None = None

    @abstractmethod
    def lengths(self, run: RunT) -> tuple[int, int]:
        """How many numbers and how many weights a client adds."""

    @abstractmethod
    def vector_task(self, run: RunT, client: str, header: TaskHeader, inbox: Inbox) -> Task: ...

    @abstractmethod
    def complete(self, run: RunT, total: Total, resources: Resources) -> Closed: ...

    @abstractmethod
    def void(self, run: RunT, reason: str) -> Closed:
        """What happens if the sum cannot be unmasked, or would hide too few clients."""

    def vanishing(self, run: RunT) -> Collection[str]:
        """The clients that the experiment makes drop out, after they have shared their seeds."""
        return ()

    def participants(self, run: RunT) -> Sequence[str]:
        return self.asked

    def task(self, run: RunT, client: str, header: TaskHeader) -> Task:
        if self.trip == "keys":
            return JoinSum(**header, terms=self.terms)
        place, purpose = self._places[client], self.terms.purpose
        neighbors = {each: self._ring[each] for each in self._neighbors[place]}
        if self.trip == "shares":
            keys = b"".join(self.keys[name] for name in neighbors.values())
            return ShareSeeds(**header, purpose=purpose, place=place, size=len(self.keys), keys=keys)
        if self.trip == "vectors":
            boxes = b"".join(self._box(name, place) for name in neighbors.values() if name in self.boxes)
            silent = tuple(each for each, name in neighbors.items() if name not in self.boxes)
            return self.vector_task(run, client, header, Inbox(boxes=boxes, silent=silent))
        dropped = tuple(
            each for each, name in neighbors.items() if name in self.boxes and name not in self._asked
        )
        return Unmask(**header, purpose=purpose, dropped=dropped, survivors=len(self.asked))

    def check(self, run: RunT, client: str, result: Reply, update: bytes) -> None:
        match result:
            case PublicKeys(keys=keys):
                is_right = len(keys) == PUBLIC_BYTES and all(map(is_public_key, (keys[:32], keys[32:])))
            case SealedShares(boxes=boxes):
                is_right = len(boxes) == BOX_BYTES * self._graph.degree
            case Masked(numbers=masked):
                numbers, weights = self.lengths(run)
                is_whole = len(masked) + len(update) == 4 * (NUMBER_WORDS * (1 + numbers) + weights)
                is_right = is_whole and len(update) == 4 * weights * self.sends_update
            case Revealed(shares=shares):
                neighbors = self._neighbors[self._places[client]]
                is_right = len(shares) == SHARE_BYTES * sum(
                    self._ring[each] in self.boxes for each in neighbors
                )
        if not is_right:
            raise FedloadError(f"Its {self.trip} do not have the form that this sum needs.")

    def close(
        self, run: RunT, results: Mapping[str, Reply], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        if self.trip == "unmask":
            return self._unmask(run, results, resources)
        left = tuple(results)
        if self.trip == "shares":
            left = tuple(client for client in left if client not in self.vanishing(run))
        needed = max(
            self.terms.min_survivors,
            self._graph.min_survivors if self.keys else 0,
            *(self.min_groups.get(client, 0) for client in left if self.trip == "vectors"),
        )
        if len(left) < needed:
            return self.void(run, f"a masked sum needs {needed} clients, and {len(left)} were left")
        if self.trip == "keys":
            order = random_stream(run.experiment.seed, f"ring {self.terms.purpose}", run.round).permutation(
                len(left)
            )
            joined = {name: each for name, each in results.items() if isinstance(each, PublicKeys)}
            ring = {left[place]: joined[left[place]].keys for place in order}
            min_groups = {name: each.min_group for name, each in joined.items() if each.min_group}
            return Closed(run, replace(self, trip="shares", asked=left, keys=ring, min_groups=min_groups))
        if self.trip == "shares":
            boxes = {name: each.boxes for name, each in results.items() if isinstance(each, SealedShares)}
            return Closed(run, replace(self, trip="vectors", asked=left, boxes=boxes))
        total, has_weights = self._empty_sum(run), self.sends_update and self.lengths(run)[1] > 0
        for client, result in results.items():
            if isinstance(result, Masked):
                total.add(
                    np.frombuffer(
                        result.numbers + (resources.read_update(client) if has_weights else b""), "<u4"
                    )
                )
        stored, senders = resources.blobs.add(total.words().tobytes()), dict.fromkeys(self.boxes, b"")
        return Closed(run, replace(self, trip="unmask", asked=left, boxes=senders, masked_total=stored))

    def record_attendance(self, run: RunT, present: Mapping[str, Task], absent: dict[str, str]) -> RunT:
        """A client that misses a sum stays in the run."""
        return run

    def blobs(self) -> set[str]:
        return {self.masked_total} if self.masked_total else set()

    def title(self, run: RunT) -> str:
        return f"{self.trip} of the masked {self.terms.purpose} sum"

    def _unmask(self, run: RunT, results: Mapping[str, Reply], resources: Resources) -> Closed:
        total, places = self._empty_sum(run), self._places
        total.add(np.frombuffer(resources.blobs.read(self.masked_total or ""), "<u4"))
        keys = {places[client]: self.keys[client] for client in self.boxes}
        revealed = {places[name]: each.shares for name, each in results.items() if isinstance(each, Revealed)}
        survivors = {places[client] for client in self.asked}
        if not unmask(total, self.terms.context(run.id), self._graph, keys, survivors, revealed):
            return self.void(run, "too few clients helped to unmask the sum")
        (count, *numbers), weights = decode_vector(total.words(), 1 + self.lengths(run)[0])
        if count != len(self.asked):
            return self.void(run, "the masks did not cancel, so a client sent a wrong share or vector")
        return self.complete(run, Total(self.asked, numbers, weights), resources)

    def _empty_sum(self, run: RunT) -> VectorSum:
        numbers, weights = self.lengths(run)
        return VectorSum(NUMBER_WORDS * (1 + numbers) + weights, 1 + numbers)

    def _box(self, sender: str, receiver: int) -> bytes:
        start = BOX_BYTES * self._neighbors[self._places[sender]].index(receiver)
        return self.boxes[sender][start : start + BOX_BYTES]

    @cached_property
    def _graph(self) -> Graph:
        return graph_for(len(self.keys), self.terms.min_group)

    @cached_property
    def _neighbors(self) -> list[list[int]]:
        return list(map(self._graph.neighbors, range(len(self.keys))))

    @cached_property
    def _ring(self) -> list[str]:
        return list(self.keys)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {client: place for place, client in enumerate(self.keys)}

    @cached_property
    def _asked(self) -> set[str]:
        return set(self.asked)
