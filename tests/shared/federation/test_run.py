"""The state machine on a model of three weights, with no client and no I/O."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload.federation.cohorts import assign_roles, draw_cohort
from fedload.federation.opening import agree_on_layout
from fedload.federation.phases import phase_of
from fedload.federation.phases.base import Answer
from fedload.federation.run import Tools, advance, check_answer, open_run
from fedload.protocol.results import Evaluated, Failure, Finished, Surveyed, Trained
from tests.support.fleets import HOUR, START, tiny_experiment
from tests.support.toy import description, export_three_weights

UPDATES = {"a": [4, 0, -8], "b": [0, 4, 8]}
SAMPLES = {"a": 100, "b": 300, "c": 100}


def tasks_due(state):
    return {} if state.is_done else phase_of(state).tasks(state)


def answer(client, task, errors, samples):
    match task.kind:
        case "describe":
            return Answer(description())
        case "survey":
            return Answer(Surveyed(train=samples[client], validation=30, test=30))
        case "train":
            return Answer(Trained(loss=1), np.array(UPDATES[client], "<f4").tobytes())
        case "evaluate":
            return Answer(Evaluated(rmse=errors[task.round - 1]))
    return Answer(Finished(scores={"test": {"global": {"rmse": 1}}}, csv_bytes=1, compressed_bytes=1))


def play(experiment, errors=(3, 2, 1), samples=SAMPLES):
    state, blobs, history = open_run("0" * 8, experiment, samples, {}), {}, []
    while tasks := tasks_due(state):
        history.append((state.stage, *tasks))
        answers = {client: answer(client, task, errors, samples) for client, task in reversed(tasks.items())}
        transition = advance(state, answers, Tools(blobs.get, export_three_weights))
        state, blobs = transition.state, blobs | transition.blobs
    return state, np.frombuffer(blobs[state.model], "<f4").tolist(), history


def test_a_run_averages_by_sample_count():
    _, model, history = play(tiny_experiment())
    assert model == [1, 3, 4]
    everyone, a_round = ("a", "b", "c"), [("train", "a", "b"), ("evaluate", "c")]
    assert history == [
        ("describe", *everyone),
        ("survey", *everyone),
        *a_round,
        *a_round,
        ("finish", *everyone),
    ]


def test_the_order_of_arrival_changes_no_bit():
    """These weights cancel, so their mean is all rounding error, which depends on the order of the sum."""
    weights = {"a": 1000.1, "b": -1000.1, "c": 0.3, "d": -0.3}
    experiment = tiny_experiment(data__test_clients=0, training__clients_per_round="all")
    samples = {"a": 100, "b": 100, "c": 70, "d": 70}
    state, blobs = open_run("0" * 8, experiment, samples, {}), {}
    tools = Tools(blobs.get, export_three_weights)
    while state.stage != "train":
        opened = advance(
            state, {id: answer(id, task, (), samples) for id, task in tasks_due(state).items()}, tools
        )
        state = opened.state
        blobs |= opened.blobs
    updates = [(id, Answer(Trained(loss=1), np.full(3, weights[id], "<f4").tobytes())) for id in weights]
    assert len({advance(state, dict(order), tools).state.model for order in permutations(updates)}) == 1


def test_a_run_stops_at_its_target():
    state, _, history = play(tiny_experiment(training__rounds=3, training__target_rmse=2.0))
    assert state.reached_target
    assert history.count(("evaluate", "c")) == 2


def test_with_no_testing_client_the_training_clients_evaluate():
    _, _, history = play(tiny_experiment(data__test_clients=0), samples={"a": 1, "b": 1})
    assert ("evaluate", "a", "b") in history


def test_a_client_with_too_little_data_is_never_drawn():
    _, model, _ = play(tiny_experiment(training__clients_per_round="all"), samples=SAMPLES | {"a": 0})
    assert model == UPDATES["b"]
    with pytest.raises(FedloadError, match=r"Too little data.* These have not: a"):
        play(tiny_experiment(), samples=SAMPLES | {"a": 0})


def test_a_client_that_misses_the_opening_is_left_out_by_name():
    state = open_run("0" * 8, tiny_experiment(), SAMPLES, {})
    answers = dict.fromkeys("ac", Answer(description())) | {"b": Answer(Failure(message="no disk"))}
    state = advance(state, answers, Tools({}.get, export_three_weights)).state
    assert (state.left_out, list(tasks_due(state))) == ({"b": "no disk"}, ["a", "c"])


def test_a_run_refuses_other_data_than_it_was_submitted_for():
    state = open_run("0" * 8, tiny_experiment(), SAMPLES, {"b": "another hash"})
    with pytest.raises(FedloadError, match="does not hold the readings"):
        check_answer(state, "b", Answer(description()))


@pytest.mark.parametrize(
    ("clients", "share", "testing"), [(17, 0.2, 4), (25, 0.2, 5), (25, 0.28, 7), (3, 0, 0)]
)
def test_the_last_clients_are_held_out(clients, share, testing):
    roles = assign_roles(
        [f"{number:02}" for number in range(clients)], tiny_experiment(data__test_clients=share)
    )
    assert list(roles.values()) == ["train"] * (clients - testing) + ["test"] * testing


def test_cohorts_are_even_and_follow_the_seed():
    def cohorts(seed):
        experiment = tiny_experiment(seed=seed)
        return [draw_cohort(list("abcd"), experiment, round) for round in range(1000)]

    assert cohorts(0) == cohorts(0) != cohorts(1)
    assert all(len(set(cohort)) == 2 for cohort in cohorts(0))
    assert all(440 < count < 560 for count in Counter(np.ravel(cohorts(0))).values())


def test_the_fleet_shares_its_split_and_its_columns():
    descriptions = {
        "a": description(start=START, end=START + 50 * HOUR, columns=("oven",)),
        "b": description(end=START + 8760 * HOUR, columns=("car",)),
        "c": description(end=START + 8760 * HOUR),
    }
    layout = agree_on_layout(tiny_experiment(model__lookback="1d"), descriptions)
    assert [(time - START) // HOUR for time in layout.boundaries] == [0, 6132, 7008, 8760]
    assert (layout.columns, layout.lookback) == (("car", "oven"), 24)


@pytest.mark.parametrize(
    ("odd", "first_hour", "left_out", "beyond"),
    [
        ((0, 600), 0, [], ("b",)),
        ((-500, 100), -500, [], ("b",)),
        ((40, 60), 0, [], ()),
        ((8760, 8860), 0, ["b"], ()),
        ((-8760, -8660), 0, ["b"], ()),
    ],
)
@pytest.mark.parametrize("hashes", [{}, dict.fromkeys("abc", "hash")])
def test_one_odd_span_moves_no_period_and_is_named(odd, first_hour, left_out, beyond, hashes):
    answers = dict.fromkeys("ac", Answer(description()))
    answers["b"] = Answer(description(start=START + odd[0] * HOUR, end=START + odd[1] * HOUR))
    state = open_run("0" * 8, tiny_experiment(), SAMPLES, hashes)
    state = advance(state, answers, Tools({}.get, export_three_weights)).state
    assert [(time - START) // HOUR for time in state.layout.boundaries] == [first_hour, 70, 80, 100]
    assert (list(state.left_out), state.beyond_span) == (left_out, beyond)


def test_a_fleet_with_no_shared_span_is_told_so():
    later = description(start=START + 200 * HOUR, end=START + 300 * HOUR)
    with pytest.raises(FedloadError, match="no span of time in which most clients"):
        agree_on_layout(tiny_experiment(), {"a": description(), "b": later})


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (
            ["2024-01-03", "2024-02-01"],
            "test on 2024-02-01, which is past the readings' end at 2024-01-05T04",
        ),
        (["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"], "test on 2024-03-01, which is past"),
        (["2023-01-03", "2024-01-04"], "training on 2023-01-03, but the readings start at 2024-01-01"),
    ],
)
def test_split_dates_outside_the_readings_say_so(dates, message):
    with pytest.raises(FedloadError, match=message):
        agree_on_layout(tiny_experiment(data__split=dates), {"a": description()})


def test_a_look_back_too_long_for_the_lstm_is_refused_before_any_model_is_built():
    assert agree_on_layout(tiny_experiment(model__lookback=336), {"a": description()}).lookback == 336
    with pytest.raises(FedloadError, match="at most 336 steps"):
        agree_on_layout(tiny_experiment(model__lookback=337), {"a": description()})


def test_split_dates_are_local_midnights():
    experiment = tiny_experiment(data__split=["2024-01-03", "2024-01-04"])
    layout = agree_on_layout(experiment, {"a": description(timezone="UTC+10:00")})
    assert [(time - START) // HOUR for time in layout.boundaries] == [0, 38, 62, 100]


@pytest.mark.parametrize("difference", [{"step": 900}, {"unit": "MW"}, {"start": START + 1800}])
def test_clients_must_be_alike(difference):
    with pytest.raises(FedloadError, match=r"All clients need the same .* a has .*; b has"):
        agree_on_layout(tiny_experiment(), {"a": description(), "b": description(**difference)})
