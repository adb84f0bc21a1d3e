"""A run as a state machine.

    describe -> survey -> (train -> evaluate) for each round -> finish -> done

`tasks_due` names the tasks of a state. `advance` makes the next state from their results.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias, TypeVar

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.experiment.schema import Experiment
from fedload.federation.aggregation import Aggregation, form_clusters
from fedload.federation.attendance import (
    DROPPED_OUT,
    absences,
    lasting_failures,
    require_a_fleet,
    require_quorum,
)
from fedload.federation.blobs import Blobs
from fedload.federation.cohorts import assign_roles, draw_cohort, evaluators, trainers
from fedload.federation.faults import dropouts
from fedload.federation.features import choose_features, require_explainable
from fedload.federation.opening import agree_on_layout, model_spec, odd_ones_out, require_enough_data
from fedload.federation.publishing import publish
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import BROADCAST
from fedload.federation.span import beyond_span, outside_span
from fedload.federation.state import RunState
from fedload.models.spec import Graphs, ModelSpec
from fedload.protocol.plan import Plan, Recipe
from fedload.protocol.results import Description, Evaluated, Finished, Result, Surveyed, Trained
from fedload.protocol.tasks import SHORT_HASH, Describe, ModelTask, Survey, Task
from fedload.user_code import UserFiles, user_code_errors

Exporter: TypeAlias = Callable[[ModelSpec, int, UserFiles], tuple[Graphs, Tensor]]
ResultT = TypeVar("ResultT")


class Answer(NamedTuple):
    result: Result
    update: bytes | None = None


class Tools(NamedTuple):
    """All that a step needs from outside."""

    read_blob: Callable[[str], bytes]
    export: Exporter
    user_files: UserFiles = ()


class ClosedRound(NamedTuple):
    rmse: float | None  # if any client evaluated it
    rmse_by_client: dict[str, float]
    absent: dict[str, str]


@dataclass(frozen=True)
class Transition:
    state: RunState
    blobs: dict[str, bytes]  # new ones, by hash
    closed_round: ClosedRound | None = None


def open_run(id: str, experiment: Experiment, clients: Iterable[str], data: Mapping[str, str]) -> RunState:
    return RunState(id=id, experiment=experiment, enrolled=assign_roles(clients, experiment), data=dict(data))


def task_id(state: RunState) -> str:
    return f"{state.id}-{state.step}"


def tasks_due(state: RunState) -> dict[str, Task]:
    id, round, clients = task_id(state), state.round, list(state.roles)
    is_clustered = state.experiment.clustering.enabled
    match state.stage:
        case "done":
            return {}
        case "describe":
            return dict.fromkeys(clients, Describe(id=id, round=round))
        case "survey":
            assert state.layout
            return dict.fromkeys(
                clients, Survey(id=id, round=round, layout=state.layout, summary=is_clustered)
            )
        case "train":
            clients = draw_cohort(trainers(state), state.experiment, round)
            clients = sorted(set(clients) - set(dropouts(state, clients)))
        case "evaluate":
            clients = evaluators(state)
    return {
        client: ModelTask(
            id=id,
            round=round,
            kind=state.stage,
            plan=state.plan[:SHORT_HASH],
            model=state.cluster(client).model[:SHORT_HASH],
            broadcast=_broadcast(state, client),
            since=state.cluster(client).since,
            global_model=state.model[:SHORT_HASH] if is_clustered and state.stage == "finish" else None,
            after=state.accepted.get(client),
        )
        for client in clients
    }


def advance(
    state: RunState, answers: Mapping[str, Answer], tools: Tools, gone: Mapping[str, str] | None = None
) -> Transition:
    """With the vetted answers that have come, and why some will never come. Raises FedloadError to stop."""
    asked = [client for client in tasks_due(state) if client not in (gone or {})]
    missing = absences(asked, {client: answer.result for client, answer in answers.items()})
    absent = dict.fromkeys(_dropped_out(state), DROPPED_OUT) | missing | dict(gone or {})
    if gone:
        require_a_fleet(state := _with(state, left_out=state.left_out | dict(gone)))
    require_quorum(
        state,
        asked,
        missing,
        lasting_failures(answers[client].result for client in asked if client in answers),
    )
    answers = {client: answers[client] for client in asked if client not in absent}  # in client order
    if state.stage in ("train", "evaluate"):
        accepted = state.accepted | dict.fromkeys(answers, state.step)
        state = _with(state, absent=absent | state.absent, accepted=accepted)
    else:
        state = _with(state, left_out=state.left_out | absent)
    blobs, closed_round = Blobs(tools.read_blob), None
    match state.stage:
        case "describe":
            state = _fix_layout(state, _results(answers, Description))
        case "survey":
            state = _make_plan(_with(state, surveys=_results(answers, Surveyed), round=1), blobs, tools)
        case "train":
            state = _aggregate(state, answers, blobs, tools)
        case "evaluate":
            state, closed_round = _close_round(state, _results(answers, Evaluated))
        case _:
            state = _close_run(state, _results(answers, Finished))
    if state.stage == "train" and state.experiment.clustering.is_due(state.round):
        state = _with(state, **form_clusters(state, blobs))
    return Transition(_with(state, step=state.step + 1), blobs.added, closed_round)


def _dropped_out(state: RunState) -> list[str]:
    if state.stage != "train":
        return []
    return dropouts(state, draw_cohort(trainers(state), state.experiment, state.round))


def _broadcast(state: RunState, client: str) -> str | None:
    hash = state.cluster(client).rule_state.get(BROADCAST)
    return hash[:SHORT_HASH] if hash and state.stage == "train" else None


def _fix_layout(state: RunState, descriptions: dict[str, Description]) -> RunState:
    if not state.data:  # nobody has checked these readings, and one odd device must not stop the rest
        state = _with(state, left_out=state.left_out | odd_ones_out(descriptions))
        descriptions = {client: descriptions[client] for client in state.roles}
    split = state.experiment.data.split
    state = _with(state, left_out=state.left_out | outside_span(split, descriptions))
    descriptions = {client: descriptions[client] for client in state.roles}
    state = _with(state, beyond_span=beyond_span(split, descriptions))
    data = {client: found.data for client, found in descriptions.items()}
    layout = agree_on_layout(state.experiment, descriptions)
    return _with(state, stage="survey", data=data, unit=next(iter(descriptions.values())).unit, layout=layout)


def _make_plan(state: RunState, blobs: Blobs, tools: Tools) -> RunState:
    require_enough_data(state)
    state = _with(state, **choose_features(state))
    experiment, layout = state.experiment, state.layout
    assert layout
    rule, settings = find_rule(*experiment.aggregation.chosen, tools.user_files)
    if rule.needs_whole_updates and "top_k" in experiment.codecs.updates:
        raise FedloadError(
            f"The rule {experiment.aggregation.rule} needs whole updates, and top_k makes most of each zero."
        )
    if rule.needs_importance or experiment.model.explain:
        require_explainable(layout)
    spec = model_spec(experiment, layout)
    graphs, weights = tools.export(spec, experiment.seed, tools.user_files)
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
    first = publish(
        state, blobs.weights(state.first_model, recipe.size) if state.first_model else weights, None, blobs
    )
    return _with(
        state,
        stage="train",
        layers=recipe.layers,
        ignored=graphs.ignored,
        extra_values=extra_values,
        needs_importance=rule.needs_importance,
        plan=blobs.add(Plan(recipe, graphs.gradient, graphs.predict).encode()),
        first_model=first.model,
        model=first.model,
        clusters=(first,),
    )


def _aggregate(state: RunState, answers: Mapping[str, Answer], blobs: Blobs, tools: Tools) -> RunState:
    state = _with(state, cohort=tuple(answers), trained=state.trained | _results(answers, Trained))
    rule, settings = find_rule(*state.experiment.aggregation.chosen, tools.user_files)
    updates = {client: answer.update or b"" for client, answer in answers.items()}
    return _with(state, stage="evaluate", **Aggregation(state, rule, settings, blobs).apply(updates))


def _close_round(state: RunState, evaluations: dict[str, Evaluated]) -> tuple[RunState, ClosedRound]:
    errors = {client: found.rmse for client, found in evaluations.items() if found.rmse is not None}
    all_answered = len(evaluations) == len(evaluators(state))
    if state.round == 1 and evaluations and all_answered and not errors:
        raise FedloadError("Too little data: no validation point has a forecast from every baseline.")
    rmse = fmean(errors.values()) if errors else None
    training = state.experiment.training
    # Without the hard clients, the mean could reach a target that the model has not.
    reached_target = (
        training.target_rmse > 0 and all_answered and rmse is not None and rmse <= training.target_rmse
    )
    stage = "finish" if reached_target or state.round == training.rounds else "train"
    following = _with(state, stage=stage, round=state.round + 1, reached_target=reached_target, absent={})
    return following, ClosedRound(rmse, errors, dict(sorted(state.absent.items())))


def _close_run(state: RunState, finished: dict[str, Finished]) -> RunState:
    if not any(client.scores.get("test") for client in finished.values()):
        raise FedloadError("Too little data: no test point has a forecast from every baseline.")
    return _with(state, stage="done", finished=finished)


def _with(state: RunState, **changes: Any) -> RunState:
    return state.model_copy(update=changes)


def _results(answers: Mapping[str, Answer], kind: type[ResultT]) -> dict[str, ResultT]:
    return {client: result for client, (result, _) in answers.items() if isinstance(result, kind)}
