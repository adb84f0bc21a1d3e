"""A run as a state machine.

    describe -> survey -> (train -> evaluate) for each round -> finish -> done

`tasks_due` names the tasks of a state. `advance` makes the next state from their results.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias, TypeVar

from fedload.basics import Tensor
from fedload.errors import FedloadError
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.experiment.schema import Experiment
from fedload.federation.cohorts import assign_roles, draw_cohort, evaluators, trainers
from fedload.federation.opening import agree_on_layout, model_spec, require_enough_data
from fedload.federation.rules import RULES
from fedload.federation.rules.base import Update
from fedload.federation.state import RunState
from fedload.hashing import sha256
from fedload.models.spec import Graphs, ModelSpec
from fedload.wire.buffers import decode_weights, encode_weights
from fedload.wire.plan import Plan, Recipe
from fedload.wire.reports import Description, Evaluated, Failure, Finished, Result, SampleCounts, Trained
from fedload.wire.tasks import Describe, ModelTask, Survey, Task

Exporter: TypeAlias = Callable[[ModelSpec, int], tuple[Graphs, Tensor]]
ResultT = TypeVar("ResultT")


class Answer(NamedTuple):
    result: Result
    update: bytes | None = None


class ClosedRound(NamedTuple):
    rmse: float
    rmse_by_client: dict[str, float]


@dataclass(frozen=True)
class Transition:
    state: RunState
    blobs: dict[str, bytes] = field(default_factory=dict)  # new ones, by hash
    closed_round: ClosedRound | None = None


def open_run(id: str, experiment: Experiment, clients: Iterable[str], data: Mapping[str, str]) -> RunState:
    return RunState(id=id, experiment=experiment, roles=assign_roles(clients, experiment), data=dict(data))


def task_id(state: RunState) -> str:
    return f"{state.id}-{state.step}"


def tasks_due(state: RunState) -> dict[str, Task]:
    id, round, clients = task_id(state), state.round, list(state.roles)
    match state.stage:
        case "done":
            return {}
        case "describe":
            return dict.fromkeys(clients, Describe(id=id, round=round))
        case "survey":
            assert state.layout
            return dict.fromkeys(clients, Survey(id=id, round=round, layout=state.layout))
        case "train":
            clients = draw_cohort(trainers(state.roles, state.samples), state.experiment, round)
        case "evaluate":
            clients = evaluators(state.roles, state.samples)
    task = ModelTask(id=id, round=round, kind=state.stage, plan=state.plan, model=state.model)
    return dict.fromkeys(clients, task)


def advance(
    state: RunState, answers: Mapping[str, Answer], read_blob: Callable[[str], bytes], export: Exporter
) -> Transition:
    """Raises FedloadError where the run cannot go on."""
    answers = dict(sorted(answers.items()))  # the order of arrival must not matter
    for client, (result, _) in answers.items():
        if isinstance(result, Failure):
            raise FedloadError(f"{client} could not {state.stage}: {result.message}")
    match state.stage:
        case "describe":
            return _fix_layout(state, _results(answers, Description))
        case "survey":
            return _make_plan(state, _results(answers, SampleCounts), read_blob, export)
        case "train":
            return _aggregate(state, answers, decode_weights(read_blob(state.model), state.size))
        case "evaluate":
            return _close_round(state, _results(answers, Evaluated))
    return _close_run(state, _results(answers, Finished))


def _fix_layout(state: RunState, descriptions: dict[str, Description]) -> Transition:
    data = {client: found.data for client, found in descriptions.items()}
    for client, expected in state.data.items():
        if data.get(client) != expected:
            raise FedloadError(f"{client} does not hold the readings that the run was submitted for.")
    layout = agree_on_layout(state.experiment, descriptions)
    unit = next(iter(descriptions.values())).unit
    return Transition(_next(state, stage="survey", data=data, unit=unit, layout=layout))


def _make_plan(
    state: RunState, samples: dict[str, SampleCounts], read_blob: Callable[[str], bytes], export: Exporter
) -> Transition:
    experiment = state.experiment
    assert state.layout
    require_enough_data(experiment, state.roles, samples)
    spec = model_spec(experiment, state.layout)
    graphs, weights = export(spec, experiment.seed)
    recipe = Recipe(
        seed=experiment.seed,
        layout=state.layout,
        model=spec,
        layers=graphs.layers,
        training=experiment.training,
        personalization=experiment.personalization,
        naive=tuple(name for name in experiment.baselines if name in NAIVE_FORECASTS),
    )
    recipe.private_weights()  # refuses a layer that the model lacks
    if state.first_model:
        weights = decode_weights(read_blob(state.first_model), recipe.size)
    plan, model = Plan(recipe, graphs.gradient, graphs.predict).encode(), encode_weights(weights)
    opened = _next(
        state,
        stage="train",
        round=1,
        samples=samples,
        layers=recipe.layers,
        first_model=sha256(model),
        plan=sha256(plan),
        model=sha256(model),
    )
    return Transition(opened, {opened.plan: plan, opened.model: model})


def _aggregate(state: RunState, answers: Mapping[str, Answer], model: Tensor) -> Transition:
    shared = state.shared_weights()
    updates = [
        Update(client, decode_weights(answer.update or b"", shared.sum()), state.samples[client].train)
        for client, answer in answers.items()
    ]
    model[shared] = RULES[state.experiment.aggregation.rule](model[shared], updates)
    body = encode_weights(model)
    losses = {client: trained.loss for client, trained in _results(answers, Trained).items()}
    aggregated = _next(state, stage="evaluate", model=sha256(body), losses=losses)
    return Transition(aggregated, {aggregated.model: body})


def _close_round(state: RunState, evaluations: dict[str, Evaluated]) -> Transition:
    errors = {
        client: evaluated.metrics["rmse"]
        for client, evaluated in evaluations.items()
        if "rmse" in evaluated.metrics
    }
    if not errors:
        raise FedloadError("Too little data: no validation point has a forecast from every baseline.")
    rmse = fmean(errors.values())
    training = state.experiment.training
    reached_target = training.target_rmse > 0 and rmse <= training.target_rmse
    stage = "finish" if reached_target or state.round == training.rounds else "train"
    following = _next(state, stage=stage, round=state.round + 1, reached_target=reached_target)
    return Transition(following, closed_round=ClosedRound(rmse, errors))


def _close_run(state: RunState, finished: dict[str, Finished]) -> Transition:
    if not any(client.scores.get("test") for client in finished.values()):
        raise FedloadError("Too little data: no test point has a forecast from every baseline.")
    return Transition(_next(state, stage="done", finished=finished))


def _next(state: RunState, **changes: Any) -> RunState:
    return state.model_copy(update={"step": state.step + 1, **changes})


def _results(answers: Mapping[str, Answer], kind: type[ResultT]) -> dict[str, ResultT]:
    return {client: result for client, (result, _) in answers.items() if isinstance(result, kind)}
