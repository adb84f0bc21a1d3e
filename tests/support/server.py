"""The server's app with no socket, and a test that plays its operator and its clients."""

import json
from types import SimpleNamespace

import numpy as np

from fedload.hashing import code_version
from fedload_server.app import create_app
from fedload_server.client_service import ClientService
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.operator_service import OperatorService
from fedload_server.sockets import Gauge
from fedload_server.tokens import OPERATOR, Identity, enroll_only, token_in
from tests.support.engine import SetClock
from tests.support.fleets import HOUR, START, tiny_experiment
from tests.support.toy import description, export_three_weights

VERSION = code_version("fedload")
ROLES = {"a": "train", "b": "train", "c": "test"}
COUNTS = {"kind": "survey", "train": 50, "validation": 50, "test": 50}
TRAINED = {"kind": "train", "loss": 1}
DESCRIBED = description(end=START + 1000 * HOUR).model_dump()


def weights(*values):
    return np.array(values, "<f4").tobytes()


def with_idle_socket(app):
    """In the real server, gunicorn's worker gives each request a socket that counts its bytes."""

    def serve(environ, start):
        socket = SimpleNamespace(counter=Gauge(), has_hung_up=lambda is_waiting: False)
        return app(environ | {"gunicorn.socket": socket}, start)

    return serve


class Server:
    def __init__(self, folder, roles=ROLES):
        self.folder, self.roles, self.clock = folder, roles, SetClock()
        self.database = Database(folder / "state")
        holders = {Identity(role, name): name for name, role in roles.items()} | {OPERATOR: "operator"}
        self.tokens = {name: token_in(folder / f"{name}.token") for name in holders.values()}
        enroll_only(self.database, {who: self.tokens[name] for who, name in holders.items()})
        self.start()

    def start(self):
        self.coordinator = Coordinator(self.database, export_three_weights, clock=self.clock)
        self.operator = OperatorService(self.coordinator)
        self.app = create_app(self.database, ClientService(self.coordinator), self.operator)
        self.app.wsgi_app = with_idle_socket(self.app.wsgi_app)
        self.http = self.app.test_client()
        for name in self.roles:
            self.call(name, "PUT", "/registration", json={"version": VERSION, "data": "hash"})

    def close(self):
        self.database.close()

    def call(self, who, method, path, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.tokens[who]}", **dict(headers)}
        return self.http.open(f"/v1{path}", method=method, headers=headers, **options)

    def submit(self, **overrides):
        experiment = tiny_experiment(**overrides).model_dump(mode="json")
        return self.call("operator", "POST", "/runs", json={"experiment": experiment})

    def task(self, client):
        return self.call(client, "GET", "/task").json

    def report(self, client, result, task=None):
        return self.call(
            client, "PUT", f"/tasks/{task or self.task(client)['id']}/report", json={"result": result}
        )

    def upload(self, client, update, task=None, result=TRAINED):
        body = json.dumps({"result": result}).encode() + b"\n" + update
        return self.call(client, "PUT", f"/tasks/{task or self.task(client)['id']}/update", data=body)

    def everyone_reports(self, result):
        for client in list(self.coordinator.engine.open_rows):
            assert self.report(client, result).status_code == 204
        self.coordinator.close_step()

    def open_first_round(self, **overrides):
        run = self.submit(**overrides).json["id"]
        self.everyone_reports(DESCRIBED)
        self.everyone_reports(COUNTS)
        return run

    def model(self, run):
        return self.call("operator", "GET", f"/runs/{run}/model").data

    def header(self, run):
        return self.call("operator", "GET", f"/runs/{run}").json["run"]

    def contents(self):
        """All that is stored, but for the count of bytes, which refused requests add to."""
        tables = "tokens", "runs", "setups", "states", "clients", "tasks", "blobs", "rounds", "reports"
        return [self.database.query(f"SELECT * FROM {table}") for table in tables]
