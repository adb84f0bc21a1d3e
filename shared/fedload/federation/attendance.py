"""Who answered a step, who did not and why, and whether that is enough to go on."""

import math
from collections.abc import Mapping
from fractions import Fraction

from fedload.errors import FedloadError
from fedload.federation.state import BaseRun
from fedload.protocol.results import Failure, Result
from fedload.protocol.round_log import describe_absences

DROPPED_OUT = "dropped out"
LATE = "missed the deadline"


class NoQuorumError(FedloadError):
    """Too few clients gave a result. The results that did arrive are valid."""


def absences(results: Mapping[str, Result | None]) -> dict[str, str]:
    """The reason for each client that gave no result to use."""
    silent = {client: LATE for client, result in results.items() if result is None}
    failed = {client: result.message for client, result in results.items() if isinstance(result, Failure)}
    return silent | failed


def require_quorum(title: str, results: Mapping[str, Result | None], needed: int) -> None:
    """`results` has an entry for each client that was asked."""
    asked, absent = len(results), absences(results)
    # These clients would fail again if they were asked again.
    lasting = sum(isinstance(result, Failure) and result.is_lasting for result in results.values())
    if asked - lasting < needed:
        raise FedloadError(f"The {title} failed on {lasting} of {asked} clients. {describe_absences(absent)}")
    if (answered := asked - len(absent)) < needed:
        raise NoQuorumError(
            f"No quorum for the {title}: {answered} of {asked} clients "
            f"answered, and training.quorum needs {needed}. {describe_absences(absent)}"
        )


def require_a_fleet(run: BaseRun) -> None:
    """Raises NoQuorumError if too few clients remain. Call this after leaving clients out of the run."""
    clients, active = run.clients, run.clients.rosters.active
    asked = clients.rosters.sample_size
    if len(active) < quorum_of(run, asked) or all(clients[name].role != "train" for name in active):
        raise NoQuorumError(
            f"No quorum: {len(active)} of the run's {asked} clients are left. "
            f"{describe_absences(clients.rosters.left_out)}"
        )


def quorum_of(run: BaseRun, clients: int) -> int:
    return math.ceil(Fraction(str(run.experiment.training.quorum)) * clients)
