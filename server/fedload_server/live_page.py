"""The server's pages, with headers that let one run its own script and reach nothing but this server."""

import base64
import hashlib
from pathlib import Path

from flask import Response


def live_page_response() -> Response:
    script = _read("live.js")
    hash = base64.b64encode(hashlib.sha256(script).digest()).decode()
    return _page(_read("live.html").replace(b"/* script */", script), 200, f"script-src 'sha256-{hash}'")


def signpost_response(status: int) -> Response:
    """The page for a browser that has no valid link."""
    return _page(_read("signpost.html"), status)


def _page(html: bytes, status: int, *allowed: str) -> Response:
    policy = [
        "default-src 'none'",
        *allowed,
        "style-src 'unsafe-inline'",
        "img-src data:",
        "connect-src 'self'",
    ]
    headers = {
        "Content-Security-Policy": "; ".join([*policy, "frame-ancestors 'none'"]),
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    styled = html.replace(b"/* style */", _read("style.css"))
    return Response(styled, status, headers, content_type="text/html; charset=utf-8")


def _read(name: str) -> bytes:
    return Path(__file__).with_name("pages").joinpath(name).read_bytes()
