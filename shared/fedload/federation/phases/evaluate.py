"""A round's second step. Clients measure the new model's validation error, and the round ends."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import fmean

from fedload.errors import FedloadError
from fedload.federation.cohorts import evaluators
from fedload.federation.phases.base import (
    Answer,
    Closed,
    ClosedRound,
    Resources,
    RoundPhase,
    model_task_fields,
    results_of,
)
from fedload.federation.state import RunState
from fedload.protocol.results import Evaluated
from fedload.protocol.tasks import Evaluate


class EvaluatePhase(RoundPhase):
    def tasks(self, state: RunState) -> dict[str, Evaluate]:
        return {client: Evaluate(**model_task_fields(state, client)) for client in evaluators(state)}

    def check(self, state: RunState, client: str, answer: Answer) -> None:
        """The result's type already bounds its one number."""

    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        evaluations = results_of(answers, Evaluated)
        errors = {client: found.rmse for client, found in evaluations.items() if found.rmse is not None}
        all_answered = len(evaluations) == len(evaluators(state))
        if state.round == 1 and evaluations and all_answered and not errors:
            raise FedloadError("Too little data: no validation point has a forecast from every baseline.")
        rmse = fmean(errors.values()) if errors else None
        training = state.experiment.training
        # If the hardest clients are absent, the mean could reach a target that the model has not.
        reached_target = (
            training.target_rmse > 0 and all_answered and rmse is not None and rmse <= training.target_rmse
        )
        following = replace(
            state,
            stage="finish" if reached_target or state.round == training.rounds else "train",
            round=state.round + 1,
            reached_target=reached_target,
            absent={},
        )
        return Closed(following, ClosedRound(rmse, errors, dict(sorted(state.absent.items()))))

    def quorum(self, state: RunState, asked: Collection[str]) -> int:
        """An evaluation changes no model, so the run can go on without any result."""
        return 0
