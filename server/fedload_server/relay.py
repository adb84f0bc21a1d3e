"""Carries the operator's requests from standard input to the API, inside the server's container.

With this relay the `docker` back end needs no published port, and the operator's token stays in its volume.
A request is a line of JSON, [method, path, body]; an answer is a line, [status, body in base64].
"""

import base64
import json
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

UNREACHABLE = 0


def forward(
    port: int, token: str, method: str, path: str, body: str | None, timeout: float = 60
) -> tuple[int, bytes]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
        try:
            connection.request(method, path, body and body.encode(), {"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException):
            return UNREACHABLE, b""


if __name__ == "__main__":
    operator_token = Path("/operator/token").read_text().strip()
    for line in sys.stdin:
        status, content = forward(8000, operator_token, *json.loads(line))
        print(json.dumps([status, base64.b64encode(content).decode()]), flush=True)
