"""Tokens, and the limits on what a caller may send."""

import io
import re

import pytest

from fedload.protocol.message import Message
from fedload_server import rates
from fedload_server.routes import ROUTES
from fedload_server.tokens import revoke
from tests.support.server import weights

every_route = pytest.mark.parametrize(
    "route",
    [route for route in ROUTES if route.path != "/v1/health"],
    ids=lambda route: route.handler.__name__,
)


class Unreadable(io.BytesIO):
    def read(self, *_):
        raise AssertionError("the body was read")

    readinto = read


def test_health_needs_no_token(server):
    assert server.http.get("/v1/health").status_code == 200


@every_route
def test_a_stranger_is_refused_before_the_body_is_read(server, route):
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}:
        path = re.sub("<.*?>", "x", route.path)
        answer = server.http.open(path, method=route.method, headers=headers, input_stream=Unreadable(b"{}"))
        assert answer.status_code == 401


@every_route
def test_another_clients_token_opens_nothing_of_this_ones(server, route):
    run = server.open_first_round(training__clients_per_round=1)
    [(drawn, task, *_)] = server.coordinator.engine.open_rows.values()
    names = {
        "run": run,
        "schedule": run,
        "held": "none",
        "token": server.tokens["b"],
        "task": task.id,
        "hash": task.plan if "plans" in route.path else task.model,
    }
    path = re.sub("<(.*?)>", lambda match: names[match[1]], route.path).removeprefix("/v1")
    before = server.contents()
    for who in {"a", "b", "c", "operator"} - {drawn}:
        status = (
            server.call(who, route.method, path, input_stream=Unreadable(b"")).status_code
            if who != "operator" or route.kind
            else 403
        )
        is_its_own = who != "operator" and path in ("/task", "/registration")
        assert is_its_own or status in (403, 404, 409)
        if not route.kind or who == "operator" or (who, path[-6:]) == ("c", "update"):
            assert status == 403
    assert server.contents() == before


def test_a_link_to_the_live_page_can_only_watch_and_voids_the_one_before(server):
    first, second = (server.call("operator", "POST", "/live").json["path"] for _ in range(2))
    assert [server.http.get(path).status_code for path in (first, second)] == [401, 200]
    run, server.tokens["viewer"] = server.open_first_round(), second.rpartition("/")[2]
    allowed = {
        route.handler.__name__
        for route in ROUTES
        if server.call("viewer", route.method, re.sub("<.*?>", run, route.path)[3:]).status_code
        not in (401, 403)
    }
    assert allowed == {"health", "overview", "follow_run", "list_feeders"}
    assert [each["state"] for each in server.call("viewer", "GET", "/overview").json["clients"]] == [
        "working",
        "working",
        "idle",
    ]


def test_the_store_holds_no_token_and_a_revoked_one_is_void(server):
    stored = b"".join(path.read_bytes() for path in (server.folder / "state").iterdir())
    assert len(set(server.tokens.values())) == 4
    assert not any(token.encode() in stored for token in server.tokens.values())
    assert {path.stat().st_mode & 0o777 for path in server.folder.glob("*.token")} == {0o600}
    revoke(server.database, "b")
    assert [server.call(who, "GET", "/task").status_code for who in "ab"] == [204, 401]


def test_bodies_have_limits_before_and_after_decompression(server):
    server.open_first_round()
    path = f"/tasks/{server.task('a')['id']}/report"
    assert server.call("a", "PUT", path, input_stream=Unreadable(bytes(2**18 + 1))).status_code == 413
    assert server.upload("a", weights(*range(2**17))).status_code == 413
    bomb = server.call("a", "PUT", path, data=Message.of(b" " * 10**7, None).body)
    assert "more than 262,144 bytes" in bomb.json["error"]
    assert server.call("a", "PUT", path, data="[" * 100_000).status_code == 400


def test_a_flood_slows_only_its_sender(server, monkeypatch):
    monkeypatch.setattr(rates, "MAX_REQUESTS", 5)
    monkeypatch.setattr(rates, "WINDOW_SECONDS", 10**9)
    server.start()
    assert [server.call("a", "GET", "/task").status_code for _ in range(6)] == [204] * 4 + [429] * 2
    assert [server.http.get("/v1/task").status_code for _ in range(6)] == [401] * 5 + [429]
    assert server.call("b", "GET", "/task").status_code == 204
