"""A run as a state machine. What is particular to a step is in that step's phase.

    describe -> survey -> (train -> evaluate) for each round -> finish -> done

A state's `stage` names its phase, which gives the tasks. `advance` makes the next state from their results.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.federation.attendance import DROPPED_OUT, absences, require_a_fleet, require_quorum
from fedload.federation.blobs import Blobs
from fedload.federation.cohorts import assign_roles
from fedload.federation.phases import phase_of
from fedload.federation.phases.base import Answer, ClosedRound, Exporter, Resources
from fedload.federation.state import RunState
from fedload.protocol.results import Failure
from fedload.user_code import UserFiles


class Tools(NamedTuple):
    """What the caller of `advance` supplies."""

    read_blob: Callable[[str], bytes]
    export: Exporter
    user_files: UserFiles = ()


@dataclass(frozen=True)
class Transition:
    state: RunState
    blobs: dict[str, bytes]  # The new ones, by hash.
    closed_round: ClosedRound | None = None


def open_run(id: str, experiment: Experiment, clients: Iterable[str], data: Mapping[str, str]) -> RunState:
    return RunState(id=id, experiment=experiment, enrolled=assign_roles(clients, experiment), data=dict(data))


def check_answer(state: RunState, client: str, answer: Answer) -> None:
    """Every answer must pass this before it is stored. One that fails leaves its task open."""
    phase, has_failed = phase_of(state), isinstance(answer.result, Failure)
    if not has_failed and answer.result.kind != state.stage:
        raise FedloadError(f"A {state.stage} task does not take a {answer.result.kind} result.")
    if (answer.update is not None) != (phase.takes_updates and not has_failed):
        raise FedloadError("A train result comes with an update, and no other does.")
    if not has_failed:
        phase.check(state, client, answer)


def advance(
    state: RunState, answers: Mapping[str, Answer], tools: Tools, gone: Mapping[str, str] | None = None
) -> Transition:
    """Closes the step with the answers that have come. Raises FedloadError to stop the run.

    `gone` says why some clients will never answer again.
    """
    phase, gone = phase_of(state), dict(gone or {})
    asked = [client for client in phase.tasks(state) if client not in gone]
    results = {client: answers[client].result for client in asked if client in answers}
    absent = dict.fromkeys(phase.dropped_out(state), DROPPED_OUT) | absences(asked, results) | gone
    if gone:
        state = replace(state, left_out=state.left_out | gone)
        require_a_fleet(state)
    require_quorum(phase.title(state), asked, results, phase.quorum(state, asked))

    # Client order, and not the order of arrival, decides the order of every sum.
    counted = {client: answers[client] for client in asked if client not in absent}
    resources = Resources(Blobs(tools.read_blob), tools.export, tools.user_files)
    state, closed_round = phase.close(phase.record_attendance(state, counted, absent), counted, resources)
    if not state.is_done:
        state = phase_of(state).enter(state, resources)
    return Transition(replace(state, step=state.step + 1), resources.blobs.added, closed_round)
