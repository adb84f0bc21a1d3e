"""The live page, with headers that let it run its own script and reach nothing but this server."""

import base64
import hashlib
from pathlib import Path

from flask import Response


def live_page_response() -> Response:
    page = Path(__file__).with_name("live.html").read_bytes()
    script = page.partition(b"<script>")[2].partition(b"</script>")[0]
    policy = [
        "default-src 'none'",
        f"script-src 'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'",
        "style-src 'unsafe-inline'",
        "img-src data:",
        "connect-src 'self'",
        "frame-ancestors 'none'",
    ]
    headers = {
        "Content-Security-Policy": "; ".join(policy),
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
    return Response(page, headers=headers, content_type="text/html; charset=utf-8")
