"""Clients that are late, gone, broken or lying."""

import json
import logging
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fedload.errors import StorageError
from fedload.protocol.message import Message
from fedload_server import rates
from fedload_server.tokens import revoke
from tests.support.server import COUNTS, DESCRIBED, TRAINED, VERSION, Server, weights

EVALUATED = {"kind": "evaluate", "rmse": 1}


@pytest.fixture
def four(tmp_path):
    with closing(Server(tmp_path, dict.fromkeys("abcd", "train") | {"z": "test"})) as server:
        yield server


def is_due(server):
    return server.coordinator.engine.is_due(offline=server.coordinator.offline)


def test_bad_updates_are_refused_and_logged_and_leave_the_model_as_without_them(server, caplog):
    caplog.set_level(logging.INFO)
    run = server.open_first_round()
    task, before = server.task("a")["id"], server.contents()
    refused = [
        server.upload("a", weights(1, 2)),
        server.upload("a", weights(1, 2, np.nan)),
        server.upload("a", weights(1, 2, 1e20)),
        server.upload("a", weights(1, 2, 3), result=TRAINED | {"importance": [0.5, 0.5]}),
        server.report("a", TRAINED),
        server.report("a", COUNTS),
        server.upload("a", weights(1, 2, 3), task=f"{run}-0"),
        server.upload("c", weights(1, 2, 3), task=task),
    ]
    assert [answer.status_code for answer in refused] == [400] * 6 + [409, 403]
    assert caplog.text.count("refused a result of") == len(refused)
    assert server.contents() == before
    server.upload("a", weights(0, 2, 4))
    server.upload("b", weights(2, 4, 8))
    server.coordinator.close_step()
    assert server.model(run) == weights(1, 3, 6)


def test_a_count_that_the_period_cannot_hold_is_refused(server):
    server.submit()
    server.everyone_reports(DESCRIBED)
    assert "more than the train period can hold" in server.report("a", COUNTS | {"train": 701}).json["error"]
    assert server.report("a", COUNTS | {"train": 700}).status_code == 204


@pytest.mark.parametrize(("most", "share"), [(0.5, 0.5), (0.75, 0.75), (1, 700 / 850)])
def test_no_count_outweighs_the_rest(four, most, share):
    run = four.submit(training__clients_per_round="all", training__max_share=most).json["id"]
    four.everyone_reports(DESCRIBED)
    four.report("a", COUNTS | {"train": 700})
    four.everyone_reports(COUNTS)
    for client in "abcd":
        four.upload(client, weights(client == "a", 0, 0))
    four.coordinator.close_step()
    assert np.frombuffer(four.model(run), "<f4") == pytest.approx([share, 0, 0], abs=1e-7)


def test_no_count_outweighs_the_rest_of_its_cluster(tmp_path):
    with closing(Server(tmp_path, dict.fromkeys("abcde", "train") | {"z": "test"})) as server:
        server.submit(training__clients_per_round="all", clustering__enabled=True, data__test_clients=["z"])
        server.everyone_reports(DESCRIBED)
        for client, samples in zip("abcdez", [700, 15, 15, 700, 700, 50], strict=True):
            server.report(client, COUNTS | {"train": samples, "summary": [float(client in "abc")] * 8})
        server.coordinator.close_step()
        for client in "abcde":
            server.upload(client, weights(client == "a", 0, 0))
        server.coordinator.close_step()
        state = server.operator.record(server.coordinator.engine.run.id).state
        assert [state.cluster_of[client] for client in "abcde"] == [0, 0, 0, 1, 1]
        assert server.coordinator.store.of(state.id).blob(state.clusters[0].model) == weights(0.5, 0, 0)


def test_a_damaged_model_in_the_store_is_named_and_not_sent(server):
    run = server.open_first_round()
    with server.database.transaction() as sql:
        sql.execute("UPDATE blobs SET body = zeroblob(length(body))")
    assert "server.db is damaged" in server.call("operator", "GET", f"/runs/{run}/model").json["error"]


def test_a_diverged_aggregate_is_never_committed(server):
    run = server.open_first_round(aggregation__fedavg__step=100)
    for client in "ab":
        server.upload(client, weights(1e5, 1, 1))
    server.coordinator.close_step()
    assert "diverged in round 1" in server.header(run)["error"]
    assert server.model(run) == weights(1, 1, 1)


def test_a_round_closes_with_a_quorum_names_the_rest_and_refuses_them(four):
    run = four.open_first_round(training__clients_per_round="all", training__deadline=10)
    task = four.task("c")["id"]
    four.upload("a", weights(0, 0, 0))
    four.upload("b", weights(2, 4, 6))
    four.report("d", {"kind": "failure", "message": "no power"})
    assert not is_due(four)
    four.clock.time = 11
    assert is_due(four)
    assert four.upload("c", weights(9, 9, 9), task).status_code == 409
    four.coordinator.close_step()
    four.everyone_reports(EVALUATED)
    [line] = four.operator.progress(run, 0).rounds
    assert (line.clients, line.absent) == (("a", "b"), {"c": "missed the deadline", "d": "no power"})
    assert "c: missed the deadline. d: no power." in str(line)
    assert four.model(run) == weights(1, 2, 3)

    # c is not waited for again until it is heard from, and must forget the work that did not count.
    for client in "abd":
        four.upload(client, weights(0, 0, 0))
    assert is_due(four)
    assert "after" not in four.task("c")
    assert not is_due(four)


def test_with_no_quorum_the_run_stops_and_resumes_with_the_answers_it_had(four):
    run = four.open_first_round(training__clients_per_round="all")
    four.upload("a", weights(4, 4, 4))
    late = four.task("c")
    four.report("b", {"kind": "failure", "message": "no power"})
    four.coordinator.close_step()
    assert four.header(run)["error"] == (
        "No quorum for the train task of round 1: 1 of 4 clients answered, and training.quorum needs 2. "
        "b: no power. c, d: missed the deadline."
    )
    four.call("operator", "POST", f"/runs/{run}/resume")
    assert four.task("c") == late  # So c can send what it has computed meanwhile.
    for client in "bcd":
        four.upload(client, weights(0, 0, 0))
    four.coordinator.close_step()
    assert four.model(run) == weights(1, 1, 1)


def test_a_round_that_nobody_evaluates_has_no_error_and_meets_no_target(server):
    run = server.open_first_round(training__target_rmse=9)
    for client in "ab":
        server.upload(client, weights(0, 0, 0))
    server.coordinator.close_step()
    server.coordinator.close_step()
    progress = server.operator.progress(run, 0)
    assert json.loads(progress.rounds[0].encode())["rmse"] is None
    assert progress.stage == "train"


def test_revoked_clients_and_those_with_other_readings_sit_out(four):
    run = four.open_first_round(training__clients_per_round="all")
    task = four.task("c")["id"]
    four.call("c", "PUT", "/registration", json={"version": VERSION, "data": "other"})
    assert four.upload("c", weights(9, 9, 9), task).status_code == 409
    revoke(four.database, "d")
    for client in "ab":
        four.upload(client, weights(0, 0, 0))
    four.coordinator.close_step()
    assert four.operator.record(run).state.left_out == {
        "c": "holds other readings than the run's",
        "d": "is not enrolled",
    }


def test_a_run_stops_unharmed_when_most_of_its_clients_are_gone(four):
    run = four.open_first_round(training__clients_per_round="all")
    for client in "abc":
        four.call(client, "PUT", "/registration", json={"version": "older", "data": "hash"})
    four.upload("d", weights(0, 0, 0))
    four.coordinator.close_step()
    assert "2 of the run's 5 clients are left. a, b, c: has another version" in four.header(run)["error"]
    assert four.operator.record(run).state.left_out == {}


def test_odd_devices_are_left_out_and_a_fleet_with_no_majority_can_be_mended(four):
    run = four.submit().json["id"]
    for client, unit in zip("abcd", ["W", "W", "MW", "MW"], strict=True):
        four.report(client, DESCRIBED | {"unit": unit})
    four.everyone_reports(DESCRIBED)
    assert "need the same unit" in four.header(run)["error"]
    four.operator.resume(run)
    four.report("a", DESCRIBED | {"step": 1800})
    four.report("b", DESCRIBED | {"start": 0, "end": 3600})
    four.everyone_reports(DESCRIBED)
    assert four.operator.record(run).state.left_out == {
        "a": "has the step 30min, and most have 1h",
        "b": "has readings from another time than the others (1970-01-01 to 1970-01-01)",
    }


def test_a_full_store_refuses_cleanly_and_takes_the_answer_later(server):
    run = server.open_first_round()
    server.database.query("PRAGMA query_only = ON")
    assert server.upload("a", weights(0, 0, 0)).status_code == 507
    assert "cannot be written" in server.operator.progress(run, 0).trouble
    server.database.query("PRAGMA query_only = OFF")
    assert server.upload("a", weights(0, 0, 0)).status_code == 204
    assert not server.operator.progress(run, 0).trouble


def test_a_step_that_could_not_be_stored_is_closed_again_without_its_dead_client(server):
    run = server.open_first_round(training__deadline=10)
    server.upload("a", weights(0, 0, 0))
    server.clock.time = 11
    server.database.query("PRAGMA query_only = ON")
    with pytest.raises(StorageError) as error:
        server.coordinator.tick()
    server.coordinator.note_trouble(str(error.value))
    server.database.query("PRAGMA query_only = OFF")
    server.coordinator.tick()
    progress = server.operator.progress(run, 0)
    assert (progress.stage, progress.trouble) == ("evaluate", None)


GOOD = json.dumps({"result": TRAINED}).encode() + b"\n" + weights(1, 2, 3)


def test_the_wire_decoder_refuses_any_other_bytes(server, monkeypatch):
    monkeypatch.setattr(rates, "MAX_REQUESTS", 10**6)
    server.start()
    server.open_first_round()
    task, before = server.task("a")["id"], server.contents()
    spliced = st.builds(
        lambda at, cut, more: GOOD[:at] + more + GOOD[at + cut :] + b"!" * 13,
        *(st.integers(0, len(GOOD)), st.integers(0, 9), st.binary(max_size=9)),
    )

    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(
        st.binary()
        | st.binary().map(b"\0".__add__)
        | spliced
        | spliced.map(lambda each: Message.of(each, None).body),
        st.sampled_from(["update", "report"]),
    )
    def send(body, route):
        assert server.call("a", "PUT", f"/tasks/{task}/{route}", data=body).status_code == 400

    send()
    assert server.contents() == before
    assert server.call("a", "PUT", f"/tasks/{task}/update", data=GOOD).status_code == 204
