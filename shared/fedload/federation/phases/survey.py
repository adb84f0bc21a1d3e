"""A run's second step. Each client counts its samples, and the server builds the plan and the first model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fedload.basics import HOUR, PERIODS
from fedload.errors import FedloadError
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.federation.cohorts import trainers
from fedload.federation.features import choose_features, count_features, require_explainable
from fedload.federation.opening import model_spec, require_enough_data
from fedload.federation.phases.base import Closed, Phase, Resources
from fedload.federation.publishing import publish
from fedload.federation.rules import find_rule
from fedload.federation.state import OpeningRun, Run, Setup, TrainingState
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.results import Surveyed
from fedload.protocol.tasks import Survey, Task, TaskHeader
from fedload.series.features import FEATURE_GROUPS
from fedload.series.layout import Layout
from fedload.user_code import user_code_errors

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
        return Survey(**header, layout=self.layout, summary=run.experiment.clustering.enabled)

    def check(self, run: OpeningRun, client: str, result: Surveyed, update: bytes) -> None:
        layout = self.layout
        for period in PERIODS:
            start, end = layout.for_role(run.clients[client].role).span(period)
            readings = -((start - end) // layout.step)
            days = readings * layout.step // (23 * HOUR) + 1  # The shortest day has 23 hours.
            origins = days if layout.is_daily else readings
            if (claimed := getattr(result, period)) > origins * layout.horizon:
                raise FedloadError(f"{claimed:,} samples are more than the {period} period can hold.")
        if layout.encoder == "weather" and result.train:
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
        return Closed(self.set_up(run, results, resources))

    def set_up(self, run: OpeningRun, surveys: Mapping[str, Surveyed], resources: Resources) -> Run:
        experiment, blobs = run.experiment, resources.blobs
        run = run.with_rows(
            {name: replace(run.clients[name], survey=found) for name, found in surveys.items()}
        )
        require_enough_data(run, surveys)
        moments = (surveys[client].moments or () for client in trainers(run, round=1))
        layout, correlations, distinctness = choose_features(self.layout, moments, experiment.data.select)
        if layout.encoder == "profile":
            groups = tuple(name for name in FEATURE_GROUPS if name in experiment.model.features)
            layout = layout.model_copy(update={"features": groups})
        rule, settings = find_rule(*experiment.aggregation.chosen, resources.user_files)
        if rule.needs_whole_updates and "top_k" in experiment.codecs.updates:
            raise FedloadError(
                f"The rule {experiment.aggregation.rule} needs whole updates, "
                "and top_k makes most of each zero."
            )
        if explain := rule.needs_importance or experiment.model.explain:
            require_explainable(layout)
        spec = model_spec(experiment, layout)
        graphs, weights = resources.export(spec, experiment.seed, resources.user_files)
        recipe = Recipe(
            seed=experiment.seed,
            layout=layout,
            model=spec,
            layers=graphs.layers,
            explain=explain,
            training=experiment.training,
            rule=(experiment.aggregation.rule, settings.model_dump(mode="json")),
            personalization=experiment.personalization,
            codecs=experiment.codecs,
            naive=tuple(name for name in experiment.baselines if name in NAIVE_FORECASTS),
        )
        shared = int((~recipe.private_weights()).sum())
        with user_code_errors(experiment.aggregation.rule):
            extra_values = int(rule.extra_values(shared))
        if run.given_model:
            weights = blobs.weights(run.given_model, recipe.size)
        first = publish(experiment.codecs, weights, None, blobs)
        setup = Setup(
            unit=self.unit,
            layout=layout,
            beyond_span=self.beyond_span,
            ignored=graphs.ignored,
            correlations=correlations,
            distinctness=distinctness,
            plan=blobs.add(Plan(recipe, graphs.gradient, graphs.predict).encode()),
            layers=recipe.layers,
            extra_values=extra_values,
            needs_importance=rule.needs_importance,
            first_model=first.model,
        )
        training = TrainingState(round=1, model=first.model, clusters=(first,))
        return Run(run.id, experiment, run.clients, setup, training)
