"""A run's second step. Each client counts its samples, and the server builds the plan and the first model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fedload.basics import PERIODS
from fedload.errors import FedloadError
from fedload.federation.cohorts import trainers
from fedload.federation.features import count_features
from fedload.federation.masking import describe_abstentions, require_a_group
from fedload.federation.opening import require_enough_data
from fedload.federation.phases.base import Closed, Phase
from fedload.federation.phases.masked_moments import MaskedMomentsPhase
from fedload.federation.resources import Resources
from fedload.federation.setting_up import Draft, set_up
from fedload.federation.state import OpeningRun, Run
from fedload.protocol.masking import Terms
from fedload.protocol.results import Surveyed
from fedload.protocol.tasks import Survey, SurveyPrivately, Task, TaskHeader
from fedload.series.layout import Layout

SUMMARY_LENGTH = 8


@dataclass(frozen=True)
class SurveyPhase(Phase[OpeningRun, Surveyed]):
    name = "survey"

    layout: Layout
    unit: str
    beyond_span: tuple[str, ...]

    def participants(self, run: OpeningRun) -> Sequence[str]:
        return run.clients.rosters.active

    def task(self, run: OpeningRun, client: str, header: TaskHeader) -> Survey:
        privacy, rounds = run.experiment.privacy, run.experiment.training.rounds
        if privacy.is_masked:
            return SurveyPrivately(
                **header, layout=self.layout, summary=False, privacy=privacy, rounds=rounds
            )
        return Survey(**header, layout=self.layout, summary=run.experiment.clustering.enabled)

    def check(self, run: OpeningRun, client: str, result: Surveyed, update: bytes) -> None:
        layout = self.layout
        for period in PERIODS:
            most = layout.for_role(run.clients[client].role).max_samples(period)
            if (claimed := getattr(result, period)) > most:
                raise FedloadError(f"{claimed:,} samples are more than the {period} period can hold.")
        if layout.encoder == "weather" and result.train and not run.experiment.privacy.is_masked:
            size = count_features(layout) + 2  # The moments also hold the count and the output.
            rows = result.moments or ()
            if [len(row) for row in rows] != [size] * size or rows[0][0] != result.train:
                raise FedloadError(
                    f"Its moments must be {size} by {size}, and start with its count of samples."
                )
        needs_summary = run.experiment.clustering.enabled and result.train
        if (result.summary is not None or needs_summary) and len(result.summary or ()) != SUMMARY_LENGTH:
            raise FedloadError(f"Its summary must have {SUMMARY_LENGTH} numbers.")

    def close(
        self,
        run: OpeningRun,
        results: Mapping[str, Surveyed],
        tasks: Mapping[str, Task],
        resources: Resources,
    ) -> Closed:
        if not (run.experiment.privacy.is_masked and self.layout.encoder == "weather"):
            return Closed(self.set_up(run, results, resources))
        run = self._with_surveys(run, results)
        asked = tuple(client for client in trainers(run, round=1) if client in results)
        min_group = run.experiment.privacy.min_group
        terms = Terms(purpose="moments", round=0, size=len(asked), min_group=min_group)
        return Closed(run, MaskedMomentsPhase(terms=terms, asked=asked, draft=self._draft))

    def set_up(self, run: OpeningRun, surveys: Mapping[str, Surveyed], resources: Resources) -> Run:
        run = self._with_surveys(run, surveys)
        moments = (surveys[client].moments or () for client in trainers(run, round=1) if client in surveys)
        return set_up(run, self._draft, moments, resources)

    @property
    def _draft(self) -> Draft:
        return Draft(self.layout, self.unit, self.beyond_span)

    def _with_surveys(self, run: OpeningRun, surveys: Mapping[str, Surveyed]) -> OpeningRun:
        run = run.with_rows({name: replace(run.clients[name], survey=each) for name, each in surveys.items()})
        try:
            require_enough_data(run, surveys)
            require_a_group(run.experiment, len(trainers(run, round=1)))
        except FedloadError as error:
            raise FedloadError(" ".join([*describe_abstentions(run), str(error)])) from None
        return run
