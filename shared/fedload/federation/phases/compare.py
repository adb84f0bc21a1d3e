"""The check at the end of a retraining. The new model is kept only if it is no worse than the one before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from fedload.federation.phases.base import Closed, OpenedPhase, model_fields
from fedload.federation.phases.masked_sum import MaskedSumPhase, Reply, Total
from fedload.federation.resources import Resources
from fedload.federation.state import Cluster, Comparison, Run
from fedload.protocol.masking import Inbox, Terms
from fedload.protocol.results import Compared
from fedload.protocol.tasks import SHORT_HASH, Compare, MaskedCompare, Task, TaskHeader


@dataclass(frozen=True)
class ComparePhase(OpenedPhase[Compared]):
    name = "compare"

    def participants(self, run: Run) -> Sequence[str]:
        return run.clients.rosters.able_to_validate

    def task(self, run: Run, client: str, header: TaskHeader) -> Task:
        return Compare(**header, **model_fields(run, client), previous=run.setup.first_model[:SHORT_HASH])

    def check(self, run: Run, client: str, result: Compared, update: bytes) -> None:
        """There is nothing to check, since the result's type already bounds the change."""

    def close(
        self, run: Run, results: Mapping[str, Compared], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        changes = [result.rmse_change for result in results.values()]
        return _decided(
            run, Comparison(clients=len(changes), rmse_change=fmean(changes) if changes else None)
        )

    def record_attendance(self, run: Run, present: Mapping[str, Task], absent: dict[str, str]) -> Run:
        """A client that misses the check stays in the run."""
        return run


@dataclass(frozen=True, kw_only=True)
class MaskedComparePhase(MaskedSumPhase[Run], OpenedPhase[Reply]):
    name = "masked_compare"

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        able, min_group = run.clients.rosters.able_to_validate, run.experiment.privacy.min_group
        asked = tuple(able) if len(able) >= min_group else ()
        terms = Terms(
            purpose="compare",
            round=run.round,
            plan=run.setup.plan[:SHORT_HASH],
            model=run.training.model[:SHORT_HASH],
            size=max(len(asked), 1),
            min_group=min_group,
        )
        return run, cls(terms=terms, asked=asked)

    def lengths(self, run: Run) -> tuple[int, int]:
        """Only the change is summed. The last round has summed the new model's own errors already."""
        return 1, 0

    def vector_task(self, run: Run, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        previous = run.setup.first_model[:SHORT_HASH]
        return MaskedCompare(**header, **model_fields(run, client), previous=previous, inbox=inbox)

    def complete(self, run: Run, total: Total, resources: Resources) -> Closed:
        count = len(total.clients)
        return _decided(run, Comparison(clients=count, rmse_change=total.numbers[0] / count))

    def void(self, run: Run, reason: str) -> Closed:
        return _decided(run, Comparison(clients=0))

    def quorum(self, run: Run, asked: Collection[str]) -> int:
        return 0


def _decided(run: Run, comparison: Comparison) -> Closed:
    training = replace(run.training, comparison=comparison)
    if not comparison.is_no_worse:
        clusters = (Cluster(model=run.setup.first_model),) * len(training.clusters)
        training = replace(training, model=run.setup.first_model, clusters=clusters)
    return Closed(replace(run, training=training))
