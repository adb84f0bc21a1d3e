"""A masked run with the real engine, store and client code, played one task at a time."""

import numpy as np

from fedload.client.identity import Client, ClientData
from fedload.client.work import perform
from fedload.experiment.loading import load_experiment
from fedload.federation.engine import Engine
from fedload.models.cache import exported_model
from fedload.privacy.policy import Policy
from tests.support.engine import Played
from tests.support.fleets import write_fleet

SEVEN = tuple(f"home-{number}" for number in range(1, 8))
SMALL = {
    "model.lookback": "7d",
    "model.features": ["recent"],
    "training.rounds": 2,
    "training.epochs": 1,
    "codecs.updates": [],
    "codecs.models": [],
    "personalization.epochs": [],
    "personalization.adaptive": False,
    "baselines": ["week_mean"],
    "data.test_clients": ["home-7"],
    "privacy.masking": True,
}


def write_seven(folder, change=lambda name, power: power):
    return write_fleet(folder, SEVEN, change)


class MaskedRun(Played):
    def __init__(self, database, homes, storage, policy=None, id="0" * 8, **settings):
        changes = {key.replace("__", "."): value for key, value in settings.items()}
        super().__init__(database, load_experiment("frugal", None, SMALL | changes), SEVEN, id=id)
        self.clients = {
            name: Client(name, row.role, ClientData.read(homes / name), storage / name, policy or Policy())
            for name, row in self.engine.run.clients.items()
        }

    def restart(self):
        self.engine = Engine(self.store.of(self.id), self.clock, exported_model)

    @property
    def step_name(self):
        phase = self.engine.phase
        return self.engine.run.round, phase.name, getattr(phase, "trip", None)

    def perform(self, name, task=None):
        task = task or self.task(name)
        blobs = {blob: self.engine.download(name, hash) for blob, hash in task.downloads().items()}
        return perform(task, self.clients[name], blobs)._replace(seconds=0)

    def play(self, until=None, silent=lambda step, name: False):
        while not self.engine.has_ended and self.step_name != until:
            for name in [name for name in self.engine.open_rows if not silent(self.step_name, name)]:
                self.answer(name, *self.perform(name)[:2])
            self.engine.close_step()
        return self

    def weights(self):
        return np.array(self.model())

    def rounds(self):
        return self.store.record(self.id).rounds
