"""The simulation's virtual time, with clients whose work is given."""

from concurrent.futures import Future
from contextlib import suppress

import numpy as np
import pytest

from fedload.client.outcome import Outcome
from fedload.federation import attachments, phases
from fedload.federation.engine import Engine
from fedload.protocol.results import Evaluated, Trained
from fedload_lab.backends.simulation import event_loop
from fedload_lab.backends.simulation.clock import VirtualClock
from tests.support.engine import Played, TwoAtATimePhase
from tests.support.fleets import tiny_experiment
from tests.support.toy import export_three_weights

# The links are so fast that only their latency counts. A task takes 2 of its legs, and each download 2 more.
LATENCIES = {"a": 2, "b": 4, "c": 14}


@pytest.fixture(autouse=True)
def no_attachments(monkeypatch):
    """The model has three weights, and stands for one that is too large to come with its task."""
    monkeypatch.setattr(attachments, "MAX_WEIGHTS", 0)


class KilledError(Exception):
    pass


def opened(database, **settings):
    links = [
        {"client": id, "link": {"up": 1e12, "down": 1e12, "latency": each}} for id, each in LATENCIES.items()
    ]
    everyone = {"data__test_clients": 0, "training__clients_per_round": "all", "links__by_client": links}
    run = Played(database, tiny_experiment(**everyone | settings), LATENCIES)
    run.open(dict.fromkeys(LATENCIES, 10))
    return run


def drive(run, database, until, dead=""):
    """One sitting, in which the workers of the `dead` clients die. Gives the engine and the time."""

    def start(client, role, task, blobs):
        future, model = Future(), np.frombuffer(blobs["model"], "<f4")
        outcome = (
            Outcome(Trained(loss=1), (model + 1).tobytes()) if task.takes_update else Outcome(Evaluated())
        )
        future.set_exception(KilledError()) if client in dead else future.set_result(outcome)
        return future

    store, clock = run.store.of(run.id), VirtualClock(database)
    engine = Engine(store, clock, export_three_weights)
    with suppress(KilledError):
        loop = event_loop.EventLoop(engine, store, clock, lambda tasks: [start(*each) for each in tasks])
        any(until(engine) for _ in loop.run())
    return engine, round(clock.now(), 3)


def is_evaluating(engine):
    return engine.phase.name == "evaluate"


def test_a_kill_loses_no_finished_work_and_no_time(database, monkeypatch):
    monkeypatch.setattr(event_loop, "BATCH_SECONDS", 0)
    run = opened(database)
    engine, _ = drive(run, database, is_evaluating, dead="c")
    assert list(engine.open_rows) == ["c"]
    assert drive(run, database, is_evaluating)[1] == 3 * 14
    assert max(row.seconds for row in run.store.record(run.id).traffic) < 14.1  # Nothing is counted twice.


def test_after_a_lost_quorum_the_late_client_has_its_time_again(database):
    run = opened(database, training__quorum=1, training__deadline=30)
    assert drive(run, database, is_evaluating)[1] == 30
    assert "c: missed the deadline" in run.error()
    run.store.queue_again(run.id)
    engine, now = drive(run, database, is_evaluating)
    assert (engine.run.training.cohort, now) == (("a", "b", "c"), 35 + 14)  # Its downloads ended at 35.


def test_a_step_that_closes_early_takes_results_in_the_order_of_their_arrival(database, monkeypatch):
    monkeypatch.setattr(phases, "ROUND", [TwoAtATimePhase])
    run = opened(database)
    # a and b arrive at 6 and 12, and then take 4 and 8 seconds for each task. c's first update comes at 42.
    engine, now = drive(run, database, lambda engine: engine.run.clients["c"].accepted)
    # Each task also computes for 2 ms, which is 10 samples at the default speed.
    assert (now, run.model()) == (pytest.approx(42.002), [11] * 3)
    assert engine.open_rows["b"].deadline == pytest.approx(36 + 600, abs=0.02)
