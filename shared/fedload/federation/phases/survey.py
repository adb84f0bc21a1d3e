"""A run's second step. Each client counts its samples, and the server builds the plan and the first model."""

from collections.abc import Mapping
from dataclasses import replace

from fedload.basics import HOUR, PERIODS
from fedload.errors import FedloadError
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.federation.features import choose_features, count_features, require_explainable
from fedload.federation.opening import model_spec, require_enough_data
from fedload.federation.phases.base import Answer, Closed, Phase, Resources, results_of
from fedload.federation.publishing import publish
from fedload.federation.rules import find_rule
from fedload.federation.state import RunState
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.results import Surveyed
from fedload.protocol.tasks import Survey
from fedload.user_code import user_code_errors

SUMMARY_LENGTH = 8


class SurveyPhase(Phase):
    def tasks(self, state: RunState) -> dict[str, Survey]:
        assert state.layout
        summary = state.experiment.clustering.enabled
        task = Survey(id=state.task_id, round=state.round, layout=state.layout, summary=summary)
        return dict.fromkeys(state.roles, task)

    def check(self, state: RunState, client: str, answer: Answer) -> None:
        layout, survey = state.layout, answer.result
        assert layout
        assert isinstance(survey, Surveyed)
        for period in PERIODS:
            start, end = layout.for_role(state.enrolled[client]).span(period)
            readings = -((start - end) // layout.step)
            days = readings * layout.step // (23 * HOUR) + 1  # The shortest day has 23 hours.
            origins = days if layout.at_midnight else readings
            if (claimed := getattr(survey, period)) > origins * layout.horizon:
                raise FedloadError(f"{claimed:,} samples are more than the {period} period can hold.")
        if layout.encoder == "weather" and survey.train:
            size = count_features(state) + 2  # The moments also hold the count and the output.
            rows = survey.moments or ()
            if [len(row) for row in rows] != [size] * size or rows[0][0] != survey.train:
                raise FedloadError(
                    f"Its moments must be {size} by {size}, and start with its count of samples."
                )
        needs_summary = state.experiment.clustering.enabled and survey.train
        if (survey.summary is not None or needs_summary) and len(survey.summary or ()) != SUMMARY_LENGTH:
            raise FedloadError(f"Its summary must have {SUMMARY_LENGTH} numbers.")

    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        state = replace(state, surveys=results_of(answers, Surveyed), round=1)
        require_enough_data(state)
        return Closed(replace(_with_plan(choose_features(state), resources), stage="train"))


def _with_plan(state: RunState, resources: Resources) -> RunState:
    experiment, layout, blobs = state.experiment, state.layout, resources.blobs
    assert layout
    rule, settings = find_rule(*experiment.aggregation.chosen, resources.user_files)
    if rule.needs_whole_updates and "top_k" in experiment.codecs.updates:
        raise FedloadError(
            f"The rule {experiment.aggregation.rule} needs whole updates, and top_k makes most of each zero."
        )
    if rule.needs_importance or experiment.model.explain:
        require_explainable(layout)
    spec = model_spec(experiment, layout)
    graphs, weights = resources.export(spec, experiment.seed, resources.user_files)
    recipe = Recipe(
        seed=experiment.seed,
        layout=layout,
        model=spec,
        layers=graphs.layers,
        explain=rule.needs_importance or experiment.model.explain,
        training=experiment.training,
        rule=(experiment.aggregation.rule, settings.model_dump(mode="json")),
        personalization=experiment.personalization,
        codecs=experiment.codecs,
        naive=tuple(name for name in experiment.baselines if name in NAIVE_FORECASTS),
    )
    shared = int((~recipe.private_weights()).sum())
    with user_code_errors(experiment.aggregation.rule):
        extra_values = int(rule.extra_values(shared))
    if state.first_model:  # The operator gave a model to start from.
        weights = blobs.weights(state.first_model, recipe.size)
    first = publish(state, weights, None, blobs)
    return replace(
        state,
        layers=recipe.layers,
        ignored=graphs.ignored,
        extra_values=extra_values,
        needs_importance=rule.needs_importance,
        plan=blobs.add(Plan(recipe, graphs.gradient, graphs.predict).encode()),
        first_model=first.model,
        model=first.model,
        clusters=(first,),
    )
