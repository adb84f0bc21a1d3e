"""The Flask application: checks the token, reads the request, and calls the route."""

import re
from functools import partial
from typing import Any

from flask import Flask, Response, jsonify, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from fedload.basics import Document
from fedload.errors import FedloadError, explain
from fedload_server.coordinator import Coordinator
from fedload_server.database import Database
from fedload_server.refusals import ForbiddenError, UnknownTokenError, status_of
from fedload_server.routes import EXCHANGE, OPERATOR, ROUTES, Call, Route
from fedload_server.tokens import identify

MOST_JSON_BYTES = 1 << 20
MOST_OPERATOR_BYTES = 64 << 20  # a submission may hold a model to start from


def create_app(database: Database, coordinator: Coordinator) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_JSON_BYTES
    for route in ROUTES:
        view = partial(_serve, database, coordinator, route)
        app.add_url_rule(route.path, route.handler.__name__, view, False, methods=[route.method])
    app.register_error_handler(FedloadError, lambda error: _refusal(status_of(error), str(error)))
    app.register_error_handler(HTTPException, lambda error: _refusal(error.code, error.description))
    return app


def _serve(database: Database, coordinator: Coordinator, route: Route, **path: str) -> Response:
    client = _authorize(database, route)
    if route.roles == OPERATOR:
        request.max_content_length = MOST_OPERATOR_BYTES
    if route.kind:
        request.environ[EXCHANGE] = coordinator.open_exchange(client, route.kind)
    answer = route.handler(Call(coordinator, request, client), **path, **_arguments(route))
    if isinstance(answer, Document):
        return Response(answer.encode(), content_type="application/json")
    if isinstance(answer, bytes):
        return Response(answer, content_type="application/octet-stream")
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response


def _authorize(database: Database, route: Route) -> str:
    if not route.roles:
        return ""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    identity = identify(database, token) if scheme.lower() == "bearer" else None
    if not identity:
        raise UnknownTokenError("This route needs a valid bearer token.")
    if identity.role not in route.roles:
        raise ForbiddenError(f"A token with the role {identity.role!r} may not use this route.")
    return identity.name


def _arguments(route: Route) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name in set(route.query) & set(request.args):
        if not re.fullmatch("[0-9]{1,15}", request.args[name]):
            raise FedloadError(f"{name} must be a whole number.")
        arguments[name] = int(request.args[name])
    if route.takes not in (None, bytes):
        try:
            arguments["body"] = route.takes.model_validate_json(request.get_data())
        except ValidationError as error:
            raise FedloadError(explain(error)) from None
    return arguments


def _refusal(status: int, message: str) -> Response:
    response = jsonify(error=message)
    response.status_code = status
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
