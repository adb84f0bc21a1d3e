"""A round's second step. Clients measure the new model's validation error, and the round ends."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from fedload.errors import FedloadError
from fedload.federation.phases.base import Closed, RoundPhase, model_fields
from fedload.federation.resources import Resources
from fedload.federation.state import RoundEnd, Run
from fedload.protocol.results import Evaluated
from fedload.protocol.tasks import Evaluate, Task, TaskHeader


@dataclass(frozen=True)
class EvaluatePhase(RoundPhase[Evaluated]):
    name = "evaluate"

    def participants(self, run: Run) -> Sequence[str]:
        return run.clients.rosters.evaluators

    def task(self, run: Run, client: str, header: TaskHeader) -> Evaluate:
        return Evaluate(**header, **model_fields(run, client))

    def check(self, run: Run, client: str, result: Evaluated, update: bytes) -> None:
        """There is nothing to check, since the result's type already bounds the RMSE."""

    def close(
        self, run: Run, results: Mapping[str, Evaluated], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        errors = {client: found.rmse for client, found in results.items() if found.rmse is not None}
        all_answered = len(results) == len(self.participants(run))
        if run.round == 1 and results and all_answered and not errors:
            raise FedloadError("Too little data: no validation point has a forecast from every baseline.")
        return end_round(run, fmean(errors.values()) if errors else None, errors, all_answered)

    def quorum(self, run: Run, asked: Collection[str]) -> int:
        """An evaluation changes no model, so the run can go on without any result."""
        return 0


def end_round(run: Run, rmse: float | None, by_client: dict[str, float], all_answered: bool) -> Closed:
    target = run.experiment.training.target_rmse
    # All clients must answer, since a mean without those with the largest errors could reach the target.
    reached_target = target > 0 and all_answered and rmse is not None and rmse <= target
    training = replace(run.training, round=run.round + 1, reached_target=reached_target, absent={})
    if run.experiment.training.patience and all_answered and rmse is not None:
        best = training.best_rmse
        if best is None or rmse < best * (1 - run.experiment.training.min_improvement):
            training = replace(training, best_rmse=rmse, rounds_without_gain=0)
        else:
            training = replace(training, rounds_without_gain=training.rounds_without_gain + 1)
    round_end = RoundEnd(rmse, by_client, dict(sorted(run.training.absent.items())))
    return Closed(replace(run, training=training), round_end=round_end)
