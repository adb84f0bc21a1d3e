"""The OpenAPI description, made from the routes: `python -m fedload_server.openapi`."""

import json
import re
from typing import Any

from flask import Response
from pydantic import TypeAdapter

from fedload.protocol.results import Refusal
from fedload_server.routes import ROUTES, Route


def describe_api() -> dict[str, Any]:
    types = dict.fromkeys([Refusal, *(part for route in ROUTES for part in (route.takes, route.gives))])
    schemas, definitions = TypeAdapter.json_schemas(
        [(part, "validation", TypeAdapter(part)) for part in types if part not in (None, bytes, Response)],
        ref_template="#/components/schemas/{model}",
    )
    contents: dict[Any, Any] = {
        part: {"application/json": {"schema": schema}} for (part, _), schema in schemas.items()
    }
    contents[bytes] = {"application/octet-stream": {}}
    contents[Response] = {"text/html": {}}
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        path = route.path.replace("<", "{").replace(">", "}")
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, contents)
    return {
        "openapi": "3.1.0",
        "info": {"title": "fedload MEC server", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, contents: dict[Any, Any]) -> dict[str, Any]:
    responses: dict[str, Any] = {}
    if route.gives:
        responses["200"] = {"description": "Done", "content": contents[route.gives]}
    if not route.gives or "wait" in route.query:
        responses["204"] = {"description": "Done, with nothing to say"}
    responses["4XX"] = {"description": "Refused", "content": contents[Refusal]}
    responses["507"] = {"description": "The server's disk is full", "content": contents[Refusal]}
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__,
        "description": f"Roles: {', '.join(route.roles) or 'no token needed'}.",
        "security": [{"token": []}] if route.roles and "<token>" not in route.path else [],
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in re.findall(r"<(\w+)>", route.path)
            ),
            *(
                {"name": name, "in": "query", "schema": {"type": "integer", "minimum": 0}}
                for name in route.query
            ),
        ],
        "responses": responses,
    }
    if route.takes:
        operation["requestBody"] = {"required": True, "content": contents[route.takes]}
    return operation


if __name__ == "__main__":
    print(json.dumps(describe_api(), indent=1))
