"""A run's final evaluation. Each client personalizes the model, and scores every method."""

from collections.abc import Mapping
from dataclasses import replace

from fedload.errors import FedloadError
from fedload.experiment.schema import TRAINED_BASELINES
from fedload.federation.features import check_importance
from fedload.federation.phases.base import Answer, Closed, Phase, Resources, model_task_fields, results_of
from fedload.federation.state import DONE, RunState
from fedload.protocol.results import Finished
from fedload.protocol.tasks import SHORT_HASH, Finish


class FinishPhase(Phase):
    waits_for_offline = True  # A client that misses this step has no results at all.

    def tasks(self, state: RunState) -> dict[str, Finish]:
        global_model = state.model[:SHORT_HASH] if state.experiment.clustering.enabled else None
        return {
            client: Finish(**model_task_fields(state, client), global_model=global_model)
            for client in state.roles
        }

    def check(self, state: RunState, client: str, answer: Answer) -> None:
        finished = answer.result
        assert isinstance(finished, Finished)
        check_importance(state, finished.importance, required=False)
        methods = set(state.experiment.methods) - set(TRAINED_BASELINES)
        for by_method in filter(None, finished.scores.values()):
            if set(by_method) != methods or not all("rmse" in metrics for metrics in by_method.values()):
                raise FedloadError(
                    f"Its scores must give the RMSE of {', '.join(sorted(methods))}, and of nothing else."
                )

    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        finished = results_of(answers, Finished)
        if not any(client.scores.get("test") for client in finished.values()):
            raise FedloadError("Too little data: no test point has a forecast from every baseline.")
        return Closed(replace(state, stage=DONE, finished=finished))
