"""Asynchronous rounds, selections and the early stop, with hand-worked updates to a model of three ones."""

import pytest

from fedload.errors import FedloadError
from fedload.protocol.results import Evaluated, TaskReport, Trained
from tests.support.engine import Played
from tests.support.fleets import tiny_experiment

ASYNC = {
    "training__mode": "async",
    "training__buffer": 2,
    "training__clients_per_round": "all",
    "training__rounds": 4,
}


def opened(database, **settings):
    run = Played(database, tiny_experiment(data__test_clients=["t"], **settings), "abct")
    run.open(dict.fromkeys("abct", 30))
    return run


def logs(run):
    return run.store.record(run.id).rounds


def step(run, **updates):
    for client, value in updates.items():
        assert not run.engine.is_due()
        run.upload(client, [value] * 3)
    assert run.engine.is_due()
    run.engine.close_step()


def test_a_stale_change_is_discounted_and_a_crash_loses_no_update(database):
    run = opened(database, **ASYNC, training__staleness_exponent=1)
    step(run, a=2, b=4)
    assert run.model() == [3] * 3
    assert [run.task(client).round for client in "abc"] == [2, 2, 1]
    run.upload("c", [9] * 3)  # a change of 8 to the first model, which counts as 4
    run.restart()
    assert not run.engine.is_full()
    step(run, a=5)
    assert run.model() == [3 + (4 + 2) / 2] * 3


def test_a_line_of_the_log_waits_for_its_errors_and_no_round_does(database):
    run = opened(database, **ASYNC)
    step(run, a=2, b=4)
    first = run.task("t")
    step(run, a=3, c=1)
    run.restart()
    assert (logs(run), run.task("t")) == ((), first)
    run.answer("t", Evaluated(rmse=0.5))
    step(run, a=3, b=3)
    assert [(log.round, log.rmse, log.staleness) for log in logs(run)] == [
        (1, 0.5, {"a": 0, "b": 0}),
        (2, None, {"a": 0, "c": 1}),
    ]
    assert logs(run)[0].model_sha256.startswith(first.model)
    step(run, a=3, c=3)
    run.step({"t": Evaluated(rmse=0.25)})
    assert [log.rmse for log in logs(run)] == [0.5, None, None, 0.25]
    assert run.engine.phase.name == "finish"


def test_a_buffer_that_cannot_fill_closes_on_a_quorum_or_stops_the_run(database):
    run = opened(database, **ASYNC)
    run.upload("a", [2] * 3)
    run.clock.time = 600
    step(run)
    assert (run.model(), list(logs(run))) == ([2] * 3, [])
    run.clock.time = 1200
    step(run)
    assert "No quorum" in run.error()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training__buffer": 4}, "Only 3 clients train at a time"),
        ({"privacy__masking": True, "privacy__min_group": 2}, "asynchronous round .* cannot be masked"),
        ({"privacy__epsilon": 1, "privacy__min_group": 2}, "asynchronous round .* cannot be masked"),
        ({"clustering__enabled": True}, "clusters are formed"),
    ],
)
def test_what_cannot_be_asynchronous_is_refused(database, settings, message):
    with pytest.raises(FedloadError, match=message):
        opened(database, **ASYNC | settings)


def test_a_run_stops_after_rounds_without_enough_gain(database):
    run = opened(database, training__patience=2, training__min_improvement=0.1, training__rounds=20)
    # 0.95 is too small a gain, and the round with no error does not count.
    for rmse in 1, 0.95, 0.8, 0.75, None, 0.74:
        assert run.engine.phase.name == "train"
        step(run, **dict.fromkeys(run.engine.open_rows, 1))
        run.step({"t": Evaluated(rmse=rmse)} if rmse else {})
        run.restart()
    assert run.engine.phase.name == "finish"


def test_power_of_choice_tries_everyone_and_then_takes_the_highest_loss(database):
    options = {"options__power_of_choice__factor": 3}
    run = opened(
        database,
        training__selection="power_of_choice",
        training__clients_per_round=1,
        training__rounds=5,
        **options,
    )
    for _ in range(5):
        [client] = run.engine.open_rows
        report = TaskReport(result=Trained(loss={"a": 1, "b": 3, "c": 2}[client]))
        run.engine.accept(client, run.task(client).id, report, bytes(12))
        run.engine.close_step()
        run.step({"t": Evaluated(rmse=1)})
    cohorts = [log.clients[0] for log in logs(run)]
    assert (sorted(cohorts[:3]), cohorts[3:]) == (["a", "b", "c"], ["b", "b"])
