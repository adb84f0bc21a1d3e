"""Clients that call in at set times, and hold no request open."""

from collections import Counter

import pytest

from fedload.errors import FedloadError
from fedload_server import call_ins, tokens
from fedload_server.call_ins import seconds_to_next_call
from tests.support.server import DESCRIBED, Server


def test_each_client_keeps_its_time_and_the_fleet_spreads_over_the_interval():
    names = [f"meter-{number}" for number in range(6000)]
    first = {name: 1000.3 + seconds_to_next_call(name, 60, 1000.3) for name in names}
    assert all(seconds_to_next_call(name, 60, time) == 60 for name, time in first.items())
    calls = Counter(first.values())
    assert len(calls) == 60
    assert 60 < min(calls.values()) <= max(calls.values()) < 140


@pytest.fixture
def crowded(tmp_path, monkeypatch):
    """Three clients are too many to wait here, and they call once in 300 seconds."""
    monkeypatch.setattr(call_ins, "MAX_WAITING", 2)
    monkeypatch.setattr(call_ins, "CALLS_PER_SECOND", 0.01)
    yield (server := Server(tmp_path))
    server.close()


def test_a_fleet_that_is_too_large_to_wait_is_told_when_to_call(crowded):
    reply = crowded.call("a", "GET", "/task?wait=3600")
    assert (reply.status_code, crowded.coordinator.wakers) == (204, {})
    assert 1 <= int(reply.headers["Retry-After"]) <= 300


def test_a_deadline_allows_for_the_time_until_the_next_call(crowded):
    crowded.submit(training__deadline=10)
    task = crowded.task("a")["id"]
    crowded.clock.time = 309
    assert crowded.report("a", DESCRIBED).status_code == 204
    crowded.clock.time = 310
    assert crowded.report("b", DESCRIBED, task.replace("-1", "-2")).status_code == 409


def test_a_client_that_has_answered_calls_sooner_until_the_step_drags_on(crowded, monkeypatch):
    crowded.submit()
    crowded.report("a", DESCRIBED)
    monkeypatch.setattr(call_ins, "CALLS_PER_SECOND", 1)
    engine, periods = crowded.coordinator.engine, []
    for crowded.clock.time in 0, 100, 5000:
        periods.append([call_ins.busy_period(engine, client, 300) for client in "ab"])
    assert periods == [[3, 300], [25, 300], [300, 300]]


def test_clients_are_enrolled_all_or_none(database, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_CLIENTS", 3)
    files = {name: tmp_path / "tokens" / name for name in "abcd"}
    tokens.enroll_clients(database, "train", {name: files[name] for name in "ab"})
    for names, refusal in ("cb", "b is enrolled"), ("cd", "at most 3"):
        with pytest.raises(FedloadError, match=refusal):
            tokens.enroll_clients(database, "test", {name: files[name] for name in names})
    assert tokens.enrolled_roles(database) == {"a": "train", "b": "train"}
    assert not files["c"].exists()
    assert tokens.identify(database, files["b"].read_text()).name == "b"
