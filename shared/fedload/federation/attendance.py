"""Who answered a step, who did not and why, and whether that is enough to go on."""

import math
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction

from fedload.errors import FedloadError, name_some
from fedload.federation.faults import slow_clients
from fedload.federation.state import RunState
from fedload.protocol.results import Failure, Result

DROPPED_OUT = "dropped out"
LATE = "missed the deadline"


class NoQuorumError(FedloadError):
    """The answers that came are good, and there are too few."""


def quorum(state: RunState, asked: Collection[str]) -> int:
    """An evaluation changes no model, so it needs none. Those that the experiment makes late don't count."""
    if state.stage == "evaluate":
        return 0
    experiment = state.experiment
    is_hopeless = state.stage == "train" and experiment.faults.delay >= experiment.training.deadline
    return _share(state, len(set(asked) - set(slow_clients(state) if is_hopeless else ())))


def absences(asked: Collection[str], results: Mapping[str, Result]) -> dict[str, str]:
    """The reason for each client that gave no result to use."""
    silent = {client: LATE for client in asked if client not in results}
    failed = {client: result.message for client, result in results.items() if isinstance(result, Failure)}
    return silent | failed


def lasting_failures(results: Iterable[Result]) -> int:
    """How many clients would fail again if they were asked again."""
    return sum(isinstance(result, Failure) and result.is_lasting for result in results)


def require_quorum(state: RunState, asked: Collection[str], absent: Mapping[str, str], lasting: int) -> None:
    answered, needed = len(set(asked) - set(absent)), quorum(state, asked)
    where = f" of round {state.round}" * (state.stage == "train")
    if len(asked) - lasting < needed:
        raise FedloadError(
            f"The {state.stage} task{where} failed on {lasting} of {len(asked)} clients. "
            f"{describe_absences(absent)}"
        )
    if answered < needed:
        raise NoQuorumError(
            f"No quorum for the {state.stage} task{where}: {answered} of {len(asked)} clients "
            f"answered, and training.quorum needs {needed}. {describe_absences(absent)}"
        )


def require_a_fleet(state: RunState) -> None:
    """Once some have been left out for good."""
    if len(state.roles) < _share(state, len(state.enrolled)) or "train" not in state.roles.values():
        raise NoQuorumError(
            f"No quorum: {len(state.roles)} of the run's {len(state.enrolled)} clients are left. "
            f"{describe_absences(state.left_out)}"
        )


def _share(state: RunState, clients: int) -> int:
    return math.ceil(Fraction(str(state.experiment.training.quorum)) * clients)


def describe_absences(absent: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for client, reason in sorted(absent.items()):
        by_reason.setdefault(reason.rstrip("."), []).append(client)
    return " ".join(f"{name_some(clients)}: {reason}." for reason, clients in list(by_reason.items())[:5])
