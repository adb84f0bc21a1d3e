"""The engine on a real store, with a model of three weights and a clock that the test sets."""

import numpy as np

from fedload.federation.clock import Clock
from fedload.federation.engine import Engine
from fedload.federation.opening import new_run
from fedload.protocol.results import Surveyed, TaskReport, Trained
from fedload_server.store import Store
from tests.support.toy import description, export_three_weights

RUN = "0" * 8


class SetClock(Clock):
    time = 0

    def now(self):
        return self.time


class Played:
    """One run, in which the test plays the clients."""

    def __init__(self, database, experiment, clients, hashes=(), id=RUN):
        self.id, self.store, self.clock = id, Store(database), SetClock()
        self.store.add_run(new_run(id, experiment, clients, dict(hashes)), b"")
        self.restart()

    def restart(self):
        self.engine = Engine(self.store.of(self.id), self.clock, export_three_weights)

    def task(self, client):
        return self.engine.open_rows[client].task

    def answer(self, client, result, update=None):
        self.engine.accept(client, self.task(client).id, TaskReport(result=result), update)

    def upload(self, client, weights):
        self.answer(client, Trained(loss=1), np.array(weights, "<f4").tobytes())

    def step(self, results):
        for client, result in results.items():
            self.answer(client, result)
        self.engine.close_step()

    def open(self, samples):
        self.step(dict.fromkeys(samples, description()))
        self.step({name: Surveyed(train=count, validation=10, test=10) for name, count in samples.items()})

    def state(self):
        return self.store.record(self.id).state

    def model(self):
        return np.frombuffer(self.store.latest(self.id, "model"), "<f4").tolist()

    def error(self):
        return self.store.header(self.id).error
