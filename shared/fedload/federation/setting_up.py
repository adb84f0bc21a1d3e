"""The end of the opening: choosing the features, and building the plan and the first model."""

from collections.abc import Iterable
from dataclasses import dataclass

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.federation.blobs import Blobs
from fedload.federation.correlation import Moments
from fedload.federation.features import choose_features, require_explainable
from fedload.federation.masking import describe_abstentions, noise_for, require_maskable
from fedload.federation.opening import model_spec
from fedload.federation.own_methods import describe_limits
from fedload.federation.publishing import publish, publish_trained
from fedload.federation.resources import Resources
from fedload.federation.rules import find_rule
from fedload.federation.state import OpeningRun, Run, Setup, TrainingState
from fedload.federation.warm_start import has_trained_further, require_same_model
from fedload.protocol.plan import Plan, Recipe
from fedload.series.features import FEATURE_GROUPS
from fedload.series.layout import Layout
from fedload.user_code import user_code_errors


@dataclass(frozen=True)
class Draft:
    """What the clients' descriptions have settled."""

    layout: Layout
    unit: str
    beyond_span: tuple[str, ...]


def set_up(run: OpeningRun, draft: Draft, moments: Iterable[Moments], resources: Resources) -> Run:
    experiment, blobs = run.experiment, resources.blobs
    layout, correlations, distinctness = choose_features(draft.layout, moments, experiment.data.select)
    if layout.encoder == "profile":
        groups = tuple(name for name in FEATURE_GROUPS if name in experiment.model.features)
        layout = layout.model_copy(update={"features": groups})
    rule, settings = find_rule(*experiment.aggregation.chosen, resources.user_files)
    require_maskable(experiment, rule)
    if rule.needs_whole_updates and "top_k" in experiment.codecs.updates:
        raise FedloadError(
            f"The rule {experiment.aggregation.rule} needs whole updates, and top_k makes most of each zero."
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
        trainer_options=experiment.options_of(experiment.training.trainer) or None,
        codecs=experiment.codecs,
        naive=tuple(name for name in experiment.baselines if name in NAIVE_FORECASTS),
    )
    shared = int((~recipe.private_weights()).sum())
    with user_code_errors(experiment.aggregation.rule):
        extra_values = int(rule.extra_values(shared))
    weights, is_warm, notices = _first_weights(run, recipe, weights, blobs)
    codecs = experiment.codecs
    first = publish_trained(codecs, weights, blobs) if is_warm else publish(codecs, weights, None, blobs)
    setup = Setup(
        unit=draft.unit,
        layout=layout,
        beyond_span=draft.beyond_span,
        ignored=(*graphs.ignored, *describe_abstentions(run), *notices, *describe_limits(run)),
        correlations=correlations,
        distinctness=distinctness,
        plan=blobs.add(Plan(recipe, graphs.gradient, graphs.predict, graphs.constrain).encode()),
        layers=recipe.layers,
        extra_values=extra_values,
        needs_importance=rule.needs_importance,
        first_model=first.model,
        noise=noise_for(run, shared + extra_values),
        is_retraining=is_warm and experiment.data.has_validation and not experiment.data.has_test,
    )
    training = TrainingState(round=1, model=first.model, clusters=(first,))
    return Run(run.id, experiment, run.clients, setup, training)


def _first_weights(
    run: OpeningRun, recipe: Recipe, untrained: Tensor, blobs: Blobs
) -> tuple[Tensor, bool, list[str]]:
    """The weights to start from, whether they are an earlier model's, and what the operator should know."""
    data, notices = run.experiment.data, []
    if not data.has_validation and recipe.personalization.checked and recipe.personalization.epochs:
        notices.append("With no validation period to check them on, the personal models stay the global one.")
    if not run.given_model:
        return untrained, False, notices
    if run.given_recipe:
        earlier, name = Recipe.model_validate_json(blobs.read(run.given_recipe)), "The earlier model"
        require_same_model(earlier, recipe.layout, recipe.layers, name)
        if has_trained_further(earlier, recipe.layout):
            raise FedloadError(f"{name} was trained on readings that this run holds out.")
    if not data.has_validation:
        notices.append("With no validation period, the new model replaces the earlier one unchecked.")
    return blobs.weights(run.given_model, recipe.size), True, notices
