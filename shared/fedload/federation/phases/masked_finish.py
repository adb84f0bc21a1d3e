"""The end of a masked run. Clients keep their own scores, and then add them up in a masked sum."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from fedload.evaluation.fleet import fleet_names
from fedload.experiment.schema import LAB_BASELINES
from fedload.federation.phases.base import Closed, OpenedPhase, model_fields
from fedload.federation.phases.masked_sum import MaskedSumPhase, Reply, Total
from fedload.federation.resources import Resources
from fedload.federation.state import Run
from fedload.protocol.masking import Inbox, Terms
from fedload.protocol.results import Done
from fedload.protocol.tasks import SHORT_HASH, FinishPrivately, MaskedScores, Task, TaskHeader


@dataclass(frozen=True)
class PrivateFinishPhase(OpenedPhase[Done]):
    name = "private_finish"
    waits_for_offline = True  # A client that misses this step has no model.

    def participants(self, run: Run) -> Sequence[str]:
        return run.clients.rosters.active

    def task(self, run: Run, client: str, header: TaskHeader) -> Task:
        is_left_to_devices = run.setup.is_retraining and run.setup.noise
        previous = run.setup.first_model[:SHORT_HASH] if is_left_to_devices else None
        return FinishPrivately(**header, **model_fields(run, client), previous=previous)

    def check(self, run: Run, client: str, result: Done, update: bytes) -> None:
        """The result says nothing but that the client is done."""

    def close(
        self, run: Run, results: Mapping[str, Done], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        return Closed(run)


@dataclass(frozen=True, kw_only=True)
class MaskedScoresPhase(MaskedSumPhase[Run], OpenedPhase[Reply]):
    name = "masked_scores"

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        rows, min_group = run.clients, run.experiment.privacy.min_group
        scored = tuple(name for name in rows.rosters.active if (survey := rows[name].survey) and survey.test)
        # Scores would spend privacy too, so a run with noise asks for none.
        asked = () if run.setup.noise or len(scored) < min_group else scored
        terms = Terms(purpose="scores", round=run.round, size=max(len(asked), 1), min_group=min_group)
        return run, cls(terms=terms, asked=asked)

    def lengths(self, run: Run) -> tuple[int, int]:
        return len(_names(run)), 0

    def vector_task(self, run: Run, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        return MaskedScores(**header, inbox=inbox)

    def complete(self, run: Run, total: Total, resources: Resources) -> Closed:
        sums = {"clients": float(len(total.clients))} | dict(zip(_names(run), total.numbers, strict=True))
        return Closed(replace(run, training=replace(run.training, fleet_sums=sums)))

    def void(self, run: Run, reason: str) -> Closed:
        return Closed(run)

    def quorum(self, run: Run, asked: Collection[str]) -> int:
        """Each client has its model already, so the run is complete even without scores."""
        return 0


def _names(run: Run) -> list[str]:
    return fleet_names([method for method in run.experiment.methods if method not in LAB_BASELINES])
