"""Who answered a step, who did not and why, and whether that is enough to go on."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction

from fedload.errors import FedloadError, name_some
from fedload.federation.state import RunState
from fedload.protocol.results import Failure, Result

DROPPED_OUT = "dropped out"
LATE = "missed the deadline"


class NoQuorumError(FedloadError):
    """The answers that came are good, and there are too few."""


def absences(asked: Collection[str], results: Mapping[str, Result]) -> dict[str, str]:
    """The reason for each client that gave no result to use."""
    silent = {client: LATE for client in asked if client not in results}
    failed = {client: result.message for client, result in results.items() if isinstance(result, Failure)}
    return silent | failed


def require_quorum(title: str, asked: Collection[str], results: Mapping[str, Result], needed: int) -> None:
    absent = absences(asked, results)
    # These clients would fail again if they were asked again.
    lasting = sum(isinstance(result, Failure) and result.is_lasting for result in results.values())
    if len(asked) - lasting < needed:
        raise FedloadError(
            f"The {title} failed on {lasting} of {len(asked)} clients. {describe_absences(absent)}"
        )
    if (answered := len(asked) - len(absent)) < needed:
        raise NoQuorumError(
            f"No quorum for the {title}: {answered} of {len(asked)} clients "
            f"answered, and training.quorum needs {needed}. {describe_absences(absent)}"
        )


def require_a_fleet(state: RunState) -> None:
    """Call this once some clients have been left out for good."""
    if len(state.roles) < quorum_of(state, len(state.enrolled)) or "train" not in state.roles.values():
        raise NoQuorumError(
            f"No quorum: {len(state.roles)} of the run's {len(state.enrolled)} clients are left. "
            f"{describe_absences(state.left_out)}"
        )


def quorum_of(state: RunState, clients: int) -> int:
    return math.ceil(Fraction(str(state.experiment.training.quorum)) * clients)


def describe_absences(absent: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for client, reason in sorted(absent.items()):
        by_reason.setdefault(reason.rstrip("."), []).append(client)
    return " ".join(f"{name_some(clients)}: {reason}." for reason, clients in list(by_reason.items())[:5])
