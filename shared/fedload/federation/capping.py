"""Nobody can check a client's count of samples, so no count may pass a share of the total."""

from collections.abc import Sequence

from fedload.federation.rules.base import Update
from fedload.federation.state import RunState


def max_share(state: RunState, clients: int) -> float:
    """With fewer than three clients there is no majority to compare with, so nothing is capped."""
    return state.experiment.training.max_share if clients >= 3 else 1


def cap_updates(updates: Sequence[Update], share: float) -> list[Update]:
    counts = _cap([update.samples for update in updates], share)
    return [update._replace(samples=count) for update, count in zip(updates, counts, strict=True)]


def capped_samples(state: RunState, clients: list[str]) -> dict[str, int]:
    """Each client's weight in a mean of these clients' models."""
    counts = [state.surveys[client].train for client in clients]
    return dict(zip(clients, _cap(counts, max_share(state, len(clients))), strict=True))


def _cap(counts: list[int], share: float) -> list[int]:
    if len(counts) < 2 or share == 1:
        return counts
    total, odds = sum(counts), share / (1 - share)
    return [min(count, int(odds * (total - count))) for count in counts]
