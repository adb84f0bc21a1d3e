"""A client's four trips through a masked sum.

Each reply is stored before it is sent, and after a crash it is repeated exactly. One mask over two different
vectors would reveal their difference, and two kinds of share for one neighbor would reveal its vector.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from fedload.basics import Indices
from fedload.client.identity import Client
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.hashing import random_stream, sha256
from fedload.privacy import shamir
from fedload.privacy.graph import Graph, graph_for
from fedload.privacy.ledger import Ledger
from fedload.privacy.masking import BOX_BYTES, PUBLIC_BYTES, Masker, Seeds
from fedload.privacy.noise import draw_noise
from fedload.privacy.policy import PolicyError
from fedload.privacy.vectors import NUMBER_WORDS, encode_vector
from fedload.protocol.masking import Inbox, Masked, PublicKeys, Purpose, Revealed, SealedShares, Terms
from fedload.protocol.tasks import JoinSum, ModelTask, ShareSeeds, Task, Unmask

_PREFIX = "sum-"


class MaskedSum:
    def __init__(self, task: Task, purpose: Purpose, client: Client, store: ClientStore) -> None:
        self._task, self._client, self._store = task, client, store
        self._name = f"{_PREFIX}{task.round}-{purpose}{task.part or ''}-"
        self._ledger = Ledger(client.storage, client.policy)

    def join(self, task: JoinSum) -> Outcome:
        self._client.policy.require_group(task.terms.size)
        self._ledger.require_room(task.terms.noise)
        self._store.forget(_PREFIX, but=self._name)  # Old seeds would only help a thief.
        self._once("terms", task.terms.encode(), lambda: shamir.as_bytes(Seeds.new()))
        # Once it has sent its vector, its neighbors can unmask the sum without it. So the server must know.
        own = self._client.policy.min_group
        min_group = own if own > task.terms.min_survivors and not self._client.policy.allow_plain else None
        return Outcome(PublicKeys(keys=self._masker.public_keys(), min_group=min_group))

    def share(self, task: ShareSeeds) -> Outcome:
        self._require_group(task.size)
        graph = graph_for(task.size, self.terms.min_group)
        keys = _by_neighbor(graph.neighbors(task.place), task.keys, PUBLIC_BYTES)
        request = task.model_copy(update={"id": f"{task.run}-0", "after": None}).encode()
        boxes = self._once(
            "neighbors",
            request,
            lambda: b"".join(self._masker.seal_shares(task.place, keys, graph.threshold)),
        )
        return Outcome(SealedShares(boxes=boxes))

    def send(self, inbox: Inbox, numbers: Sequence[float], weights: Indices | None = None) -> Outcome:
        """Adds any noise, and masks the vector. Its first number counts the clients, to check the sum."""
        task, terms = self._task, self.terms
        if isinstance(task, ModelTask) and (task.plan, task.model) != (terms.plan, terms.model):
            raise PolicyError("The task names another model than the sum's keys were made for.")
        senders = self._boxes(inbox)
        self._require_neighbors(len(senders))
        self._ledger.charge(self.name, terms.noise)

        def mask() -> bytes:
            words = encode_vector([1, *numbers], self._with_noise(numbers, weights))
            keys = {neighbor: self._keys[neighbor] for neighbor in senders}
            return self._masker.mask(self._neighbors.place, keys, words, 1 + len(numbers)).tobytes()

        masked, cut = self._once("inbox", inbox.encode(), mask), 4 * NUMBER_WORDS * (1 + len(numbers))
        if not task.takes_update:
            return Outcome(Masked(numbers=masked))
        return Outcome(Masked(numbers=masked[:cut]), masked[cut:])

    def unmask(self, task: Unmask) -> Outcome:
        boxes = self._boxes(Inbox.model_validate_json(self._stored("inbox")[0]))
        dropped = set(task.dropped)
        if not dropped <= boxes.keys():
            raise PolicyError("The list of dropouts names a client that is no neighbor in this sum.")
        self._require_group(task.survivors)
        self._require_neighbors(len(boxes) - len(dropped))
        request = str(sorted(dropped)).encode()
        shares = self._once("dropouts", request, lambda: self._masker.reveal(self._keys, boxes, dropped))
        return Outcome(Revealed(shares=shares))

    def remember(self, name: str, make: Callable[[], bytes]) -> bytes:
        """A value that is made once for this sum, and is deleted with its seeds."""
        return self._store.once(self._name + name, make)

    @property
    def name(self) -> str:
        """No other sum of any run has this name, since the keys are new in each."""
        return sha256(self._masker.public_keys())

    @cached_property
    def terms(self) -> Terms:
        return Terms.model_validate_json(self._stored("terms")[0])

    def _with_noise(self, numbers: Sequence[float], weights: Indices | None) -> Indices:
        weights = np.empty(0, np.int64) if weights is None else weights
        if not (noise := self.terms.noise):
            return weights
        if numbers or len(weights) != noise.length:
            raise PolicyError("The noise of this sum does not cover all of the vector.")
        if noise.is_repeatable:  # The plan's hash depends on the run's seed.
            random = random_stream(0, f"noise {self.terms.plan}", self.terms.round, self._client.name)
        else:
            random = np.random.Generator(np.random.Philox(key=self._seeds.noise))
        return weights + draw_noise(noise, random)

    def _require_group(self, size: int) -> None:
        self._client.policy.require_group(size)
        if size < self.terms.min_survivors:
            raise PolicyError(f"The sum was to have {self.terms.min_survivors} homes or more, not {size}.")

    def _require_neighbors(self, count: int) -> None:
        """The client cannot check the size of the whole sum, but it can count its own neighbors."""
        self._client.policy.require_group(count + 1)
        if count < self._graph.threshold:
            raise PolicyError(f"Only {count} of this device's neighbors are left in the sum.")

    def _boxes(self, inbox: Inbox) -> dict[int, bytes]:
        return _by_neighbor([each for each in self._keys if each not in inbox.silent], inbox.boxes, BOX_BYTES)

    @cached_property
    def _seeds(self) -> Seeds:
        return Seeds(*shamir.from_bytes(self._stored("terms")[1]))

    @cached_property
    def _masker(self) -> Masker:
        return Masker(self._seeds, self.terms.context(self._task.run))

    @cached_property
    def _neighbors(self) -> ShareSeeds:
        return ShareSeeds.model_validate_json(self._stored("neighbors")[0])

    @cached_property
    def _graph(self) -> Graph:
        return graph_for(self._neighbors.size, self.terms.min_group)

    @cached_property
    def _keys(self) -> dict[int, bytes]:
        return _by_neighbor(self._graph.neighbors(self._neighbors.place), self._neighbors.keys, PUBLIC_BYTES)

    def _once(self, trip: str, request: bytes, make: Callable[[], bytes]) -> bytes:
        """The result of `make`, stored with the request that it answers. Another request is refused."""
        stored = self._store.once(self._name + trip, lambda: request + b"\n" + make())
        first_request, _, reply = stored.partition(b"\n")
        if first_request != request:
            raise PolicyError(f"The server has changed the {trip} of a sum.")
        return reply

    def _stored(self, trip: str) -> tuple[bytes, bytes]:
        def missing() -> bytes:
            raise PolicyError(f"This device has no record of the sum's {trip}.")

        request, _, reply = self._store.once(self._name + trip, missing).partition(b"\n")
        return request, reply


def forget_sums(store: ClientStore) -> None:
    """Deletes the seeds of sums that are over. With them, a thief could remove the device's noise."""
    store.forget(_PREFIX)


def _by_neighbor(neighbors: Sequence[int], content: bytes, size: int) -> dict[int, bytes]:
    if len(content) != size * len(neighbors):
        raise PolicyError("The task does not have one entry for each neighbor.")
    return {neighbor: content[place * size : (place + 1) * size] for place, neighbor in enumerate(neighbors)}
