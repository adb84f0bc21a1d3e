"""The REST API, with the test playing both the operator and the clients."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from flask import request
from openapi_spec_validator import validate

from fedload.errors import FedloadError
from fedload.hashing import sha256
from fedload_server import routes
from fedload_server.app import create_app
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.openapi import describe_api
from fedload_server.tokens import OPERATOR, Identity, enroll
from tests.support.commands import CHECKOUT
from tests.support.fleets import tiny_experiment
from tests.support.toy import description, export_three_weights

ROLES = {"a": "train", "b": "train", "c": "test"}
COUNTS = {"kind": "survey", "train": 50, "validation": 50, "test": 50}
TRAINED = {"kind": "train", "loss": 1}


def weights(*values):
    return np.array(values, "<f4").tobytes()


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.database = Database(folder / "state")
        holders = {Identity(role, name): folder / name for name, role in ROLES.items()}
        enroll(self.database, holders | {OPERATOR: folder / "operator"})
        self.start()

    def start(self):
        self.coordinator = Coordinator(self.database, export_three_weights)
        app = create_app(self.database, self.coordinator)
        app.teardown_request(self.charge)
        self.http = app.test_client()
        for name, role in ROLES.items():
            self.call(name, "PUT", "/registration", json={"role": role, "version": "v", "data": "hash"})

    def call(self, who, method, path, **options):
        token = (self.folder / who / "token").read_text()
        return self.http.open(
            f"/v1{path}", method=method, headers={"Authorization": f"Bearer {token}"}, **options
        )

    def charge(self, error):
        """gunicorn's part, with made-up sizes."""
        if exchange := request.environ.get(routes.EXCHANGE):
            self.coordinator.close_exchange(exchange, 1, 10)

    def submit(self, **overrides):
        return self.call(
            "operator",
            "POST",
            "/runs",
            json={"experiment": tiny_experiment(**overrides).model_dump(mode="json")},
        )

    def task(self, client):
        return self.call(client, "GET", "/task").json

    def report(self, client, result, task=None):
        path = f"/tasks/{task or self.task(client)['id']}/report"
        return self.call(client, "PUT", path, json={"result": result, "traffic": []})

    def upload(self, client, body, task=None):
        return self.call(client, "PUT", f"/tasks/{task or self.task(client)['id']}/update", data=body)

    def open_first_round(self):
        run = self.submit().json["id"]
        for result in description().model_dump(), COUNTS:
            for client in ROLES:
                assert self.report(client, result).status_code == 204
            self.coordinator.advance()
        return run


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "LONG_POLL_SECONDS", 0)
    server = Server(tmp_path)
    with closing(server.database):
        yield server


def test_a_round_over_the_api(server):
    assert server.call("a", "GET", "/task").status_code == 204
    run = server.open_first_round()
    task = server.task("a")
    assert server.task("c")["kind"] == "wait"
    for blob in "plan", "model":
        assert sha256(server.call("a", "GET", f"/{blob}s/{task[blob]}").data) == task[blob]
    for client, update in ("a", weights(0, 2, 4)), ("b", weights(2, 4, 8)):
        server.upload(client, update)
        server.report(client, TRAINED)
    server.coordinator.advance()
    assert server.call("c", "GET", f"/models/{server.task('c')['model']}").data == weights(1, 3, 6)
    server.report("c", {"kind": "evaluate", "metrics": {"rmse": 0.5}})
    server.coordinator.advance()
    [line] = server.call("operator", "GET", f"/runs/{run}").json["rounds"]
    assert (line["round"], line["clients"], line["rmse"]) == (1, ["a", "b"], 0.5)
    assert (line["bytes_up"], line["bytes_down"]) == (16, 160)  # 16 requests by clients in the round
    assert server.call("operator", "GET", f"/runs/{run}?after=1").json["rounds"] == []


@pytest.mark.parametrize("route", routes.ROUTES, ids=lambda route: route.handler.__name__)
def test_every_route_but_health_needs_the_right_token(server, route):
    path = re.sub("<.*?>", "x", route.path)
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}:
        status = server.http.open(path, method=route.method, headers=headers).status_code
        assert status == (200 if path == "/v1/health" else 401)
    if path != "/v1/health":
        is_operators = path.startswith(("/v1/runs", "/v1/clients"))
        strangers = (
            ["a", "c"] if is_operators else ["operator", "c"] if path.endswith("update") else ["operator"]
        )
        for who in strangers:
            assert server.call(who, route.method, path.removeprefix("/v1")).status_code == 403


def test_the_store_holds_no_token_and_tokens_outlast_a_new_enrollment(server):
    tokens = {path: path.read_bytes() for path in server.folder.glob("*/token")}
    stored = b"".join(path.read_bytes() for path in (server.folder / "state").iterdir())
    assert len(set(tokens.values())) == 4
    assert not any(token in stored for token in tokens.values())
    assert {path.stat().st_mode & 0o777 for path in tokens} == {0o600}

    enroll(server.database, {Identity("train", "a"): server.folder / "a"})
    assert (server.folder / "a" / "token").read_bytes() == tokens[server.folder / "a" / "token"]
    assert [server.call(who, "GET", "/task").status_code for who in "ab"] == [204, 401]


def test_a_token_fixes_its_role(server):
    claim = {"role": "train", "version": "v", "data": "hash"}
    assert server.call("c", "PUT", "/registration", json=claim).status_code == 403


def test_a_bad_answer_changes_nothing(server):
    run = server.open_first_round()
    task = server.task("a")
    before = server.coordinator.progress(run, 0)
    assert server.upload("a", weights(1, 2)).status_code == 400
    assert server.upload("a", weights(1, 2, np.nan)).status_code == 400
    assert server.upload("a", weights(1, 2, 3), task=f"{run}-0").status_code == 409
    assert server.report("a", TRAINED).status_code == 409  # no update yet
    assert server.report("a", COUNTS).status_code == 400
    assert server.report("c", TRAINED, task=task["id"]).status_code == 409
    assert server.call("c", "GET", f"/models/{task['model']}").status_code == 404
    assert server.call("a", "PUT", f"/tasks/{task['id']}/report", data="[" * 100_000).status_code == 400
    assert server.call("a", "PUT", f"/tasks/{task['id']}/report", data=" " * 2**21).status_code == 413
    assert server.coordinator.progress(run, 0) == before


def test_an_answer_counts_once_and_survives_a_restart(server):
    run = server.open_first_round()
    task = server.task("a")["id"]
    server.upload("a", weights(0, 0, 0))
    server.report("a", TRAINED)
    server.start()
    assert server.upload("a", weights(9, 9, 9), task).status_code == 409
    server.upload("b", weights(2, 4, 6))
    server.report("b", TRAINED)
    server.coordinator.advance()
    assert server.call("operator", "GET", f"/runs/{run}/model").data == weights(1, 2, 3)


def test_runs_take_turns(server):
    first, second = server.submit().json, server.submit().json
    assert (first["status"], second["status"]) == ("running", "queued")
    server.call("operator", "POST", f"/runs/{first['id']}/cancel")
    assert [run["status"] for run in server.call("operator", "GET", "/runs").json["runs"]] == [
        "failed",
        "running",
    ]
    assert server.task("a")["id"].startswith(second["id"])


def test_a_run_fails_when_a_client_returns_with_other_readings(server):
    run = server.open_first_round()
    server.call("b", "PUT", "/registration", json={"role": "train", "version": "v", "data": "other"})
    assert server.call("operator", "GET", f"/runs/{run}").json["run"]["error"].startswith("b does not hold")


def test_a_submission_is_checked_before_it_is_queued(server):
    assert "needs 3 clients" in server.submit(training__clients_per_round=3).json["error"]
    assert (
        "not among the files"
        in server.submit(model__name=f"{CHECKOUT}/examples/own_model.py:build").json["error"]
    )
    assert (
        "not among the files"
        in server.submit(aggregation__rule=f"{CHECKOUT}/examples/scaffold.py:scaffold").json["error"]
    )
    assert "reads no run folder" in server.submit(model__start_from="/state").json["error"]
    assert server.submit(data__test_clients=["a"]).status_code == 409
    assert server.call("operator", "POST", "/runs", json={"experiment": {"sede": 1}}).status_code == 400
    assert server.call("operator", "GET", "/runs").json == {"runs": []}


def test_a_store_of_a_later_format_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "server.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(FedloadError, match="format 99"):
        Database(tmp_path)


def test_the_openapi_file_is_valid_and_current():
    committed = json.loads((CHECKOUT / "docs" / "openapi.json").read_text())
    validate(committed)
    assert committed == describe_api(), "run: python -m fedload_server.openapi > docs/openapi.json"
