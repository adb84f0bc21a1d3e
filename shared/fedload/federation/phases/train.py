"""A round's first step. The cohort trains the model, and the server aggregates the updates."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fedload.errors import FedloadError
from fedload.federation.aggregation import aggregate
from fedload.federation.attendance import quorum_of
from fedload.federation.clusters import form_clusters
from fedload.federation.cohorts import draw_cohort, trainers
from fedload.federation.decoding import decode_updates
from fedload.federation.faults import dropouts, slow_clients, with_faults
from fedload.federation.features import check_importance
from fedload.federation.phases.base import (
    Answer,
    Closed,
    Resources,
    RoundPhase,
    model_task_fields,
    results_of,
)
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import BROADCAST
from fedload.federation.state import RunState
from fedload.protocol.buffers import MAX_WEIGHT, is_sound
from fedload.protocol.results import Trained
from fedload.protocol.tasks import SHORT_HASH, Train
from fedload.updates.codecs import update_chain
from fedload.updates.encoding import read_update


class TrainPhase(RoundPhase):
    takes_updates = True

    def enter(self, state: RunState, resources: Resources) -> RunState:
        is_due = state.experiment.clustering.is_due(state.round)
        return form_clusters(state, resources.blobs) if is_due else state

    def tasks(self, state: RunState) -> dict[str, Train]:
        clients = sorted(set(drawn := _drawn(state)) - set(dropouts(state, drawn)))
        return {client: _task(state, client) for client in clients}

    def check(self, state: RunState, client: str, answer: Answer) -> None:
        assert isinstance(answer.result, Trained)
        check_importance(state, answer.result.importance, required=state.needs_importance)
        # An update that is sent as a difference is decoded against zeros, so its change is what is bounded.
        zeros = np.zeros(state.shared_weights().sum(), np.float32)
        chain = update_chain(state.experiment.codecs)
        if not all(map(is_sound, read_update(answer.update or b"", chain, zeros, state.extra_values))):
            raise FedloadError(f"The update has a weight beyond ±{MAX_WEIGHT:g}. Lower the learning rate.")

    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        state = replace(state, cohort=tuple(answers), trained=state.trained | results_of(answers, Trained))
        rule, settings = find_rule(*state.experiment.aggregation.chosen, resources.user_files)
        bodies = {client: answer.update or b"" for client, answer in answers.items()}
        updates = with_faults(state, decode_updates(state, bodies, resources.blobs), resources.blobs)
        return Closed(replace(aggregate(state, updates, rule, settings, resources.blobs), stage="evaluate"))

    def quorum(self, state: RunState, asked: Collection[str]) -> int:
        """Clients that the experiment delays past the deadline do not count against the quorum."""
        are_too_late = state.experiment.faults.delay >= state.experiment.training.deadline
        return quorum_of(state, len(set(asked) - set(self.delayed(state) if are_too_late else ())))

    def dropped_out(self, state: RunState) -> list[str]:
        return dropouts(state, _drawn(state))

    def delayed(self, state: RunState) -> list[str]:
        return slow_clients(state)

    def title(self, state: RunState) -> str:
        return f"train task of round {state.round}"


def _drawn(state: RunState) -> list[str]:
    return draw_cohort(trainers(state), state.experiment, state.round)


def _task(state: RunState, client: str) -> Train:
    broadcast = state.cluster(client).rule_state.get(BROADCAST)
    return Train(**model_task_fields(state, client), broadcast=broadcast and broadcast[:SHORT_HASH])
