"""Requests made from the OpenAPI file, well-formed and not, against a run in mid-round."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from fedload_server import rates, routes
from tests.support.commands import CHECKOUT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("who", ["stranger", "a", "c", "operator"])
@pytest.mark.parametrize("route", routes.ROUTES, ids=lambda route: route.handler.__name__)
def test_no_request_gives_a_5xx_and_no_refused_one_changes_anything(server, monkeypatch, route, who):
    monkeypatch.setattr(rates, "MAX_REQUESTS", 10**6)
    monkeypatch.setattr(routes, "MAX_WAIT_SECONDS", 0)
    monkeypatch.setattr(routes, "FOLLOW_SECONDS", 0)
    server.start()
    run = server.open_first_round()
    real = {"run": run, "task": server.task("a")["id"]}
    schema = schemathesis.openapi.from_dict(json.loads((CHECKOUT / "docs" / "openapi.json").read_text()))
    operation = schema[route.path.replace("<", "{").replace(">", "}")][route.method]
    is_allowed = server.roles.get(who, who) in route.roles
    modes = (
        list(GenerationMode) if route.takes not in (None, bytes) or route.query else [GenerationMode.POSITIVE]
    )

    @settings(max_examples=40 if is_allowed else 3, suppress_health_check=list(HealthCheck))
    @given(st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in modes)), st.booleans())
    def send(case, with_real_names):
        if with_real_names and case.path_parameters:
            case.path_parameters.update({name: real[name] for name in real if name in case.path_parameters})
        before = server.contents()
        answer = case.call(
            app=server.app, headers={"Authorization": f"Bearer {server.tokens.get(who, 'none')}"}
        )
        assert answer.status_code < 500
        assert answer.status_code >= 400 or is_allowed or not route.roles
        if answer.status_code >= 400 or route.method == "GET":
            assert server.contents() == before

    send()
