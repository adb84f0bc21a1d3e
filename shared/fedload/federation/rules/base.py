"""What an aggregation rule is made of. Every vector holds the shared weights alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fedload.basics import Document, Floats

State: TypeAlias = Mapping[str, Floats]
BROADCAST = "broadcast"  # the entry of a rule's state that is sent to its client half


class Update(NamedTuple):
    client: str
    weights: Floats
    samples: int
    extra: Floats = np.empty(0)  # from the rule's client half
    importance: Floats = np.empty(0)  # each feature's importance, for a rule that asks
    r2: float = 0.0  # the client's validation R2, for a rule that asks for importances
    loss: float = 0.0  # the client's mean training loss
    metrics: Mapping[str, float] = MappingProxyType({})  # the numbers that a user's trainer returned
    staleness: int = 0  # in an asynchronous round, how many rounds old the model was that it started from


@dataclass(frozen=True, kw_only=True)
class _Tools:
    """What every rule may use."""

    # The run's seed and the round's number decide this stream.
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    logged: dict[str, float] = field(default_factory=dict)

    def log(self, **numbers: float) -> None:
        """Adds numbers to the round's line in `rounds.jsonl`, and to the report."""
        self.logged.update(numbers)


@dataclass(frozen=True)
class Round(_Tools):
    number: int
    model: Floats
    updates: Sequence[Update]  # in client order, so that a sum gives the same bits every time
    state: State = field(default_factory=dict)  # empty at first
    layers: Sequence[slice] = (slice(None),)
    fleet_size: int = 0  # how many clients could have been drawn
    # Each feature has a value from 0 to 1, which is higher the less it correlates with the others.
    distinctness: Floats = field(default_factory=lambda: np.empty(0))

    def mean_change(self, shares: Sequence[float] | Floats | None = None) -> Floats:
        """sum_k p_k (w_k - w), where p follows `shares` or, by default, the samples."""
        shares = [update.samples for update in self.updates] if shares is None else shares
        change, total = np.zeros(len(self.model)), float(sum(shares))
        for share, update in zip(shares, self.updates, strict=True):
            change += share / total * (update.weights - self.model)
        return change

    def plain_mean(self) -> Floats:
        return self.model + self.mean_change([1] * len(self.updates))


@dataclass(frozen=True)
class SummedRound(_Tools):
    """What a rule gets instead of a `Round` if it needs only the sum of the updates."""

    number: int
    model: Floats
    change: Floats  # sum_k p_k (w_k - w), where p follows the samples
    extra: Floats  # the sum of the clients' extra values
    clients: int  # how many updates the sums hold
    state: State
    layers: Sequence[slice]
    fleet_size: int

    def mean_change(self) -> Floats:
        return self.change


class ClientHalf:
    """A rule's part in one client's training task. Override what the rule needs."""

    def __init__(self, start: Floats, broadcast: Floats | None, memory: Floats | None, settings: Any) -> None:
        self.start = start  # the model that the client was sent
        self.broadcast = broadcast  # None until the rule's state has one
        self.memory = memory  # what `finish` left here in this client's last task
        self.settings = settings

    def correct(self, gradient: Floats, weights: Floats) -> Floats:
        """The gradient to follow in this step. `weights` is read-only."""
        return gradient

    def finish(self, weights: Floats, steps: int, learning_rate: float) -> Floats | None:
        """Returns any extra values to send. It may set `memory`, and edit the sent `weights` in place."""
        return np.empty(0)


class NoSettings(Document):
    pass


@dataclass(frozen=True)
class Rule:
    # This takes a round and the rule's settings. It gives the next model and the state's changed entries.
    aggregate: Callable[[Any, Any], tuple[Floats, State]]
    settings: type[Document] = NoSettings
    client_half: type[ClientHalf] | None = None
    # Given the number of shared weights, this returns how many extra values the client half sends.
    extra_values: Callable[[int], int] = lambda weights: 0
    # A rule that needs feature importances also combines the clusters' models.
    needs_importance: bool = False
    # This is true if the rule compares clients weight by weight or keeps their models, which rules out top_k.
    needs_whole_updates: bool = False
    # If this is false, the server keeps a running sum, and the rule gets a `SummedRound`.
    needs_single_updates: bool = True

    def __post_init__(self) -> None:
        if self.needs_importance and not self.needs_single_updates:
            raise ValueError("importances come with single updates, so needs_single_updates must stay True")
