"""The engine on a model of three weights, with no client and no transport."""

import weakref
from dataclasses import dataclass
from itertools import permutations

import pytest

from fedload.federation import phases
from fedload.federation.engine import TaskNotOpenError
from fedload.federation.phases import train
from fedload.federation.phases.base import Closed
from fedload.federation.phases.evaluate import EvaluatePhase
from fedload.federation.rules.base import Rule
from fedload.protocol.results import Evaluated, Failure, Finished, InvalidResultError
from fedload.protocol.tasks import Train
from tests.support.engine import Played, TwoAtATimePhase
from tests.support.fleets import HOUR, START, tiny_experiment
from tests.support.toy import description

UPDATES = {"a": [4, 0, -8], "b": [0, 4, 8]}
SAMPLES = {"a": 10, "b": 30, "c": 10}
FINISHED = Finished(
    scores={"test": {"global": {"rmse": 1}}},
    csv_bytes=1,
    compressed_bytes=1,
)
ALL_TRAIN = {"data__test_clients": 0, "training__clients_per_round": "all"}


def opened(database, samples=SAMPLES, id="0" * 8, **settings):
    run = Played(
        database, tiny_experiment(baselines=[], personalization__epochs=[], **settings), samples, id=id
    )
    run.open(samples)
    return run


def play_to_the_end(run, errors=(3, 2, 1)):
    """Gives each step's phase and clients. The engine is started anew after every result."""
    history = []
    while not run.engine.has_ended:
        history.append((run.engine.phase.name, *run.engine.open_rows))
        for client in reversed(history[-1][1:]):
            match run.task(client):
                case Train():
                    run.upload(client, UPDATES[client])
                case task:
                    is_final = task.kind == "finish"
                    run.answer(client, FINISHED if is_final else Evaluated(rmse=errors[task.round - 1]))
            run.restart()
        assert run.engine.is_due()
        run.engine.close_step()
    return history


def test_a_run_averages_by_sample_count(database):
    history = play_to_the_end(run := opened(database))
    a_round = [("train", "a", "b"), ("evaluate", "c")]
    assert history == [*a_round, *a_round, ("finish", "a", "b", "c")]
    assert (run.model(), run.state().stage, list(run.state().finished)) == (
        [1, 3, 4],
        "done",
        ["a", "b", "c"],
    )


def test_the_order_of_arrival_changes_no_bit(database):
    """These weights cancel, so their mean is all rounding error, which depends on the order of the sum."""
    weights, models = {"a": 1000.1, "b": -1000.1, "c": 0.3, "d": -0.3}, set()
    for number, order in enumerate(permutations(weights)):
        run = opened(database, {"a": 10, "b": 10, "c": 7, "d": 7}, f"{number:08}", **ALL_TRAIN)
        for client in order:
            run.upload(client, [weights[client]] * 3)
        run.engine.close_step()
        models.add(run.state().model)
    assert len(models) == 1


def test_a_run_stops_at_its_target(database):
    history = play_to_the_end(run := opened(database, training__rounds=3, training__target_rmse=2.0))
    assert run.state().reached_target
    assert history.count(("evaluate", "c")) == 2


def test_with_no_testing_client_the_training_clients_evaluate(database):
    assert ("evaluate", "a", "b") in play_to_the_end(opened(database, {"a": 1, "b": 1}, **ALL_TRAIN))


def test_a_client_with_too_little_data_is_never_drawn(database):
    play_to_the_end(run := opened(database, SAMPLES | {"a": 0}, training__clients_per_round="all"))
    assert run.model() == UPDATES["b"]
    assert "These have not: a" in opened(database, SAMPLES | {"a": 0}, "1" * 8).error()


def test_a_client_that_misses_the_opening_is_left_out_by_name(database):
    run = Played(database, tiny_experiment(), SAMPLES)
    run.step(dict.fromkeys("ac", description()) | {"b": Failure(message="no disk")})
    assert (run.state().left_out, list(run.engine.open_rows)) == ({"b": "no disk"}, ["a", "c"])


def test_a_run_refuses_other_data_than_it_was_submitted_for(database):
    run = Played(database, tiny_experiment(), SAMPLES, {"b": "another hash"})
    with pytest.raises(InvalidResultError, match="does not hold the readings"):
        run.answer("b", description())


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
def test_one_odd_span_moves_no_period_and_is_named(database, odd, first_hour, left_out, beyond, hashes):
    run = Played(database, tiny_experiment(), SAMPLES, hashes)
    odd_one = description(start=START + odd[0] * HOUR, end=START + odd[1] * HOUR)
    run.step(dict.fromkeys("ac", description()) | {"b": odd_one})
    run.restart()
    survey = run.engine.phase
    assert [(time - START) // HOUR for time in survey.layout.boundaries] == [first_hour, 70, 80, 100]
    assert (list(run.state().left_out), survey.beyond_span) == (left_out, beyond)


def test_a_step_writes_only_the_rows_of_its_own_clients(database):
    def rows_written(enrolled):
        samples = {f"{number:04}": 10 for number in range(enrolled)}
        run = opened(database, samples, f"{enrolled:08}", data__test_clients=["0000"])
        [(before,)] = database.query("SELECT total_changes()")
        for client in list(run.engine.open_rows):
            run.upload(client, [enrolled] * 3)
        run.engine.close_step()
        run.step({"0000": Evaluated(rmse=1)})
        return database.query("SELECT total_changes()")[0][0] - before

    assert rows_written(10) == rows_written(300)


@pytest.mark.parametrize(("rule", "most_held"), [("fedavg", 2), ("median", 8)])
def test_a_rule_that_needs_only_the_sum_never_holds_a_rounds_updates(database, monkeypatch, rule, most_held):
    decoded, held, decode = [], [], train.decode_change

    def watched(*arguments):
        change = decode(*arguments)
        decoded.append(weakref.ref(change.end))
        held.append(sum(reference() is not None for reference in decoded))
        return change

    monkeypatch.setattr(train, "decode_change", watched)
    run = opened(database, dict.fromkeys("abcdefgh", 10), aggregation__rule=rule, **ALL_TRAIN)
    for number, client in enumerate("abcdefgh"):
        run.upload(client, [number, 0, 1])
    run.engine.close_step()
    assert (run.model(), max(held)) == ([3.5, 0, 1], most_held)


def test_a_summed_round_holds_the_extra_values_too(database, monkeypatch):
    def extras_per_client(round, settings):
        return round.extra / round.clients, {}

    rule = Rule(extras_per_client, extra_values=lambda weights: weights, needs_single_updates=False)
    for module in "setting_up", "phases.train":
        monkeypatch.setattr(f"fedload.federation.{module}.find_rule", lambda *_: (rule, rule.settings()))
    run = opened(database)
    run.upload("a", [0, 0, 0, 1, 2, 3])
    run.upload("b", [0, 0, 0, 3, 6, 9])
    run.engine.close_step()
    assert run.model() == [2, 4, 6]


@dataclass(frozen=True)
class HoardingPhase(EvaluatePhase):
    name = "hoarding"

    vector: str | None = None

    def blobs(self):
        return {self.vector} - {None}

    def close(self, run, results, tasks, resources):
        return Closed(run, HoardingPhase(resources.blobs.add(b"kept")) if not self.vector else self)


def test_a_phase_keeps_its_blobs_between_its_trips(database, monkeypatch):
    monkeypatch.setattr(phases, "ROUND", [HoardingPhase])
    run = opened(database)
    for _ in range(2):
        run.engine.close_step()
        run.restart()
    assert run.store.of(run.id).blob(run.engine.phase.vector) == b"kept"


def test_a_task_can_outlast_steps_with_its_own_model_and_deadline(database, monkeypatch):
    monkeypatch.setattr(phases, "ROUND", [TwoAtATimePhase])
    run = opened(database, dict.fromkeys("abcd", 10), training__deadline=100, **ALL_TRAIN)

    def step(**weights):
        for client, weight in weights.items():
            assert not run.engine.is_due()
            run.upload(client, [weight] * 3)
        assert run.engine.is_due()
        run.clock.time += 30
        run.engine.close_step()
        run.restart()
        return run.model()[0]

    assert step(a=2, b=3) == 4  # All began at 1.
    assert step(a=5, c=2) == 6  # a began again at 4.
    assert step(a=7, b=5) == 8  # b began again at 4, two models ago.
    run.clock.time = 100
    with pytest.raises(TaskNotOpenError):
        run.upload("d", [0, 0, 0])
    assert step(a=8, c=6) == 8
    assert run.state().absent == {"d": "missed the deadline"}
