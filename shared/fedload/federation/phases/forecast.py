"""The first step of a schedule's daily job. Each client forecasts, and says how far its readings go."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from fedload.federation.phases.base import Closed, Phase
from fedload.federation.phases.describe import check_meter
from fedload.federation.phases.feeders import FeedersPhase
from fedload.federation.resources import Resources
from fedload.federation.state import ForecastJob
from fedload.protocol.results import Forecasted
from fedload.protocol.tasks import SHORT_HASH, MakeForecast, Task, TaskHeader


@dataclass(frozen=True)
class ForecastPhase(Phase[ForecastJob, Forecasted]):
    name = "forecast"

    def participants(self, run: ForecastJob) -> Sequence[str]:
        return run.clients.rosters.active

    def task(self, run: ForecastJob, client: str, header: TaskHeader) -> Task:
        issue = run.issue
        return MakeForecast(
            **header,
            now=issue.now,
            model_run=issue.model_run,
            plan=issue.plan[:SHORT_HASH],
            global_model=issue.model[:SHORT_HASH],
            retired=issue.retired,
            is_replay=issue.is_replay or None,
            feeders=run.experiment.feeders.enabled or None,
        )

    def check(self, run: ForecastJob, client: str, result: Forecasted, update: bytes) -> None:
        check_meter(result)

    def close(
        self,
        run: ForecastJob,
        results: Mapping[str, Forecasted],
        tasks: Mapping[str, Task],
        resources: Resources,
    ) -> Closed:
        run = run.with_rows(
            {
                name: replace(run.clients[name], meter=each.facts(), has_forecast=each.has_forecast)
                for name, each in results.items()
            }
        )
        return Closed(run, FeedersPhase.of_job(run, resources) if run.experiment.feeders.enabled else None)

    def quorum(self, run: ForecastJob, asked: Collection[str]) -> int:
        """Each device's forecast is of use by itself. If none answers, the day is tried again."""
        return min(len(asked), 1)
