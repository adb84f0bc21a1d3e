"""The engine on a real store, with a model of three weights and a clock that the test sets."""

from dataclasses import dataclass, replace

import numpy as np

from fedload.federation.clock import Clock
from fedload.federation.engine import Engine
from fedload.federation.opening import new_run
from fedload.federation.phases.base import Closed, RoundPhase, model_fields
from fedload.protocol.results import Surveyed, TaskReport, Trained
from fedload.protocol.tasks import Train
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


@dataclass(frozen=True)
class TwoAtATimePhase(RoundPhase):
    """Closes on two updates, and adds their changes to the model. The other clients go on training."""

    name = "two_at_a_time"
    closes_early = True

    def participants(self, run):
        return run.clients.rosters.able_to_train

    def task(self, run, client, header):
        return Train(**header, **model_fields(run, client))

    def check(self, run, client, result, update):
        pass

    def is_due(self, tally):
        return tally.results == 2

    def close(self, run, results, tasks, resources):
        model = resources.blobs.weights(run.training.model, 3)
        for client, task in tasks.items():
            model += np.frombuffer(resources.read_update(client), "<f4") - resources.blobs.weights(
                task.model, 3
            )
        hash = resources.blobs.add_vector(model)
        cluster = run.training.clusters[0].model_copy(update={"model": hash})
        return Closed(replace(run, training=replace(run.training, model=hash, clusters=(cluster,))), self)
