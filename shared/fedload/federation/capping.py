"""The server cannot check a client's count of samples, so each count is capped at a share of the total."""

from collections.abc import Sequence

from fedload.federation.state import Run


def capped_samples(run: Run, clients: Sequence[str], peers: int | None = None) -> dict[str, int]:
    """Each client's weight in a mean over `clients`. `peers` is the number of clients across all clusters.

    With fewer than three peers there is no majority to compare with, so nothing is capped.
    """
    counts, share = (
        {client: run.clients[client].samples for client in clients},
        run.experiment.training.max_share,
    )
    if (peers or len(clients)) < 3 or len(clients) < 2 or share == 1:
        return counts
    total, odds = sum(counts.values()), share / (1 - share)
    return {client: min(count, int(odds * (total - count))) for client, count in counts.items()}
