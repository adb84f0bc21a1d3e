"""A run's final evaluation. Each client personalizes the model, and scores every method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fedload.errors import FedloadError
from fedload.experiment.schema import LAB_BASELINES
from fedload.federation.features import check_importance
from fedload.federation.phases.base import Closed, OpenedPhase, model_fields
from fedload.federation.resources import Resources
from fedload.federation.state import Run
from fedload.protocol.results import Finished
from fedload.protocol.tasks import SHORT_HASH, Finish, Task, TaskHeader


@dataclass(frozen=True)
class FinishPhase(OpenedPhase[Finished]):
    name = "finish"
    waits_for_offline = True  # A client that misses this step has no results at all.

    def participants(self, run: Run) -> Sequence[str]:
        return run.clients.rosters.active

    def task(self, run: Run, client: str, header: TaskHeader) -> Finish:
        global_model = run.training.model[:SHORT_HASH] if run.experiment.clustering.enabled else None
        return Finish(**header, **model_fields(run, client), global_model=global_model)

    def check(self, run: Run, client: str, result: Finished, update: bytes) -> None:
        check_importance(run.setup.layout, result.importance, required=False)
        methods = set(run.experiment.methods) - set(LAB_BASELINES)
        for by_method in filter(None, result.scores.values()):
            if set(by_method) != methods or not all("rmse" in metrics for metrics in by_method.values()):
                raise FedloadError(
                    f"Its scores must give the RMSE of {', '.join(sorted(methods))}, and of nothing else."
                )

    def close(
        self, run: Run, results: Mapping[str, Finished], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        if run.experiment.data.has_test and not any(result.scores.get("test") for result in results.values()):
            raise FedloadError("Too little data: no test point has a forecast from every baseline.")
        return Closed(
            run.with_rows({name: replace(run.clients[name], finished=each) for name, each in results.items()})
        )
