"""Who answered a step, who did not and why, and whether that is enough to go on."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction

from fedload.errors import FedloadError, name_some
from fedload.federation.state import RunState
from fedload.wire.reports import Failure, Result

DROPPED_OUT = "dropped out"
LATE = "missed the deadline"


def quorum(state: RunState, drawn: int) -> int:
    """An evaluation changes no model, so it needs none."""
    if state.stage == "evaluate":
        return 0
    return max(math.ceil(Fraction(str(state.experiment.training.quorum)) * drawn), 1)


def absences(asked: Collection[str], results: Mapping[str, Result]) -> dict[str, str]:
    """The reason for each client that gave no result to use."""
    silent = {client: LATE for client in asked if client not in results}
    failed = {client: result.message for client, result in results.items() if isinstance(result, Failure)}
    return silent | failed


def require_quorum(state: RunState, drawn: int, absent: Mapping[str, str]) -> None:
    needed = quorum(state, drawn)
    if drawn - len(absent) < needed:
        where = f" of round {state.round}" * (state.stage == "train")
        raise FedloadError(
            f"No quorum for the {state.stage} task{where}: {drawn - len(absent)} of {drawn} clients "
            f"answered, and training.quorum needs {needed}. {describe_absences(absent)}"
        )


def describe_absences(absent: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for client, reason in sorted(absent.items()):
        by_reason.setdefault(reason.rstrip("."), []).append(client)
    return " ".join(f"{name_some(clients)}: {reason}." for reason, clients in list(by_reason.items())[:5])
