"""The Flask application: checks the token and the rate, and calls the route."""

import logging
import re
from functools import partial

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import HTTPException

from fedload.basics import Document
from fedload.errors import FedloadError
from fedload_server.call import CALL, Call
from fedload_server.client_service import ClientService
from fedload_server.database import Database
from fedload_server.live_page import signpost_response
from fedload_server.operator_service import OperatorService
from fedload_server.rates import RateLimit
from fedload_server.refusals import ForbiddenError, UnknownTokenError, status_of
from fedload_server.routes import CLIENTS, ROUTES, ResponseBody, Route
from fedload_server.tokens import STRANGER, identify

log = logging.getLogger(__name__)

_VOID_LINK = "This link is void. `fedload open` gives a new one."


def create_app(database: Database, clients: ClientService, operator: OperatorService) -> Flask:
    app, rates = Flask(__name__, static_folder=None), RateLimit()

    def serve(route: Route, **path: str) -> Response:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        caller = identify(database, path.pop("token", token if scheme.lower() == "bearer" else ""))
        if route.roles:
            rates.admit(caller)
            if (
                caller == STRANGER
                and "<token>" in route.path
                and "text/html" in request.accept_mimetypes.values()
            ):
                return signpost_response(401)
            if caller == STRANGER:
                raise UnknownTokenError(
                    _VOID_LINK if "<token>" in route.path else "This route needs a valid bearer token."
                )
        socket = request.environ["gunicorn.socket"]
        if caller.role in CLIENTS:
            closes = (
                request.headers.get("Connection") == "close"
                or request.environ["SERVER_PROTOCOL"] == "HTTP/1.0"
            )
            clients.note_request(caller.name, socket.has_hung_up, is_kept_alive=not closes)
        gauge = socket.counter
        call = request.environ[CALL] = Call(clients, operator, request, caller, route.kind, gauge)
        try:
            if route.roles and caller.role not in route.roles:
                raise ForbiddenError(f"A token with the role {caller.role!r} may not use this route.")
            return _response(route.handler(call, **path, **_query(route)))
        except FedloadError as error:
            if call.kind == "metrics":
                log.info("refused a result of %s: %s", caller.name, _printable(str(error)))
            raise

    for route in ROUTES:
        app.add_url_rule(
            route.path, route.handler.__name__, partial(serve, route), False, methods=[route.method]
        )
    app.add_url_rule("/", "signpost", partial(signpost_response, 200), False)
    app.url_map.merge_slashes = False
    app.register_error_handler(FedloadError, lambda error: _refusal(status_of(error), str(error)))
    app.register_error_handler(HTTPException, _http_refusal)
    app.register_error_handler(OSError, lambda error: _refusal(400, "The request broke off."))
    return app


def _query(route: Route) -> dict[str, int]:
    given = {name: request.args[name] for name in route.query if name in request.args}
    for name, text in given.items():
        if not re.fullmatch("[0-9]{1,15}", text):
            raise FedloadError(f"{name} must be a whole number.")
    return {name: int(text) for name, text in given.items()}


def _response(answer: ResponseBody) -> Response:
    if isinstance(answer, Response):
        return answer
    if isinstance(answer, Document):
        return Response(answer.encode(), content_type="application/json")
    if isinstance(answer, bytes):
        return Response(answer, content_type="application/octet-stream")
    response = Response(status=204, headers={"Retry-After": str(answer.seconds)} if answer else None)
    del response.headers["Content-Type"]
    return response


def _refusal(status: int, message: str) -> Response:
    response = jsonify(error=message)
    response.status_code = status
    response.headers.update({401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status, {}))
    return response


def _http_refusal(error: HTTPException) -> Response:
    response = _refusal(error.code or 500, error.description or error.name)
    response.allow.update(getattr(error, "valid_methods", None) or ())
    return response


def _printable(text: str) -> str:
    """Drops unprintable characters before logging, since a refusal may quote a key of the client's JSON."""
    return "".join(filter(str.isprintable, text))
