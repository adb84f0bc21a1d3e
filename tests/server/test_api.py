"""The REST API, with the test playing both the operator and the clients."""

import json
import sqlite3
from contextlib import closing

import pytest
from openapi_spec_validator import validate

from fedload.errors import FedloadError
from fedload.hashing import sha256
from fedload_server.database import Database
from fedload_server.openapi import describe_api
from tests.support.commands import CHECKOUT
from tests.support.fleets import tiny_experiment
from tests.support.server import weights


def test_a_round_over_the_api(server):
    assert server.call("a", "GET", "/task").status_code == 204
    run = server.open_first_round()
    task = server.task("a")
    assert server.call("c", "GET", "/task").status_code == 204
    for blob in "plan", "model":
        assert sha256(server.call("a", "GET", f"/{blob}s/{task[blob]}").data)[:16] == task[blob]
    for client, update in ("a", weights(0, 2, 4)), ("b", weights(2, 4, 8)):
        server.upload(client, update)
    server.coordinator.close_step()
    assert server.call("c", "GET", f"/models/{server.task('c')['model']}").data == weights(1, 3, 6)
    server.everyone_reports({"kind": "evaluate", "rmse": 0.5})
    [line] = server.call("operator", "GET", f"/runs/{run}").json["rounds"]
    assert (line["round"], line["clients"], line["rmse"]) == (1, ["a", "b"], 0.5)
    assert server.call("operator", "GET", f"/runs/{run}?after=1").json["rounds"] == []


def test_an_answer_counts_once_and_survives_a_restart(server):
    run = server.open_first_round()
    task = server.task("a")["id"]
    server.upload("a", weights(0, 0, 0))
    assert server.upload("a", weights(9, 9, 9), task).status_code == 409
    server.start()
    assert server.upload("a", weights(9, 9, 9), task).status_code == 409
    server.upload("b", weights(2, 4, 6))
    server.coordinator.close_step()
    assert server.model(run) == weights(1, 2, 3)


def test_runs_take_turns_and_a_resumed_one_waits_for_its_own(server):
    first, second = server.submit().json, server.submit().json
    assert (first["status"], second["status"]) == ("running", "queued")

    def statuses_after(action):
        server.call("operator", "POST", f"/runs/{first['id']}/{action}")
        server.start()
        return [run["status"] for run in server.call("operator", "GET", "/runs").json["runs"]]

    assert statuses_after("stop") == ["stopped", "running"]
    assert statuses_after("resume") == ["queued", "running"]
    assert statuses_after("cancel") == statuses_after("resume") == ["canceled", "running"]
    assert server.task("a")["id"].startswith(second["id"])


def test_a_submission_with_an_id_can_be_sent_twice(server):
    body = {"id": "0123abcd", "experiment": tiny_experiment().model_dump(mode="json")}
    assert [server.call("operator", "POST", "/runs", json=body).json["id"] for _ in range(2)] == [
        "0123abcd"
    ] * 2
    assert len(server.operator.runs()) == 1


def test_a_submission_is_checked_before_it_is_queued(server):
    def error(**overrides):
        return server.submit(**overrides).json["error"]

    assert "needs 3 clients" in error(training__clients_per_round=3)
    assert "not among the files" in error(model__name=f"{CHECKOUT}/examples/own_model.py:build")
    assert "not among the files" in error(aggregation__rule=f"{CHECKOUT}/examples/scaffold.py:scaffold")
    assert "reads no run folder" in error(model__start_from="/state")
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
