"""A real client, against things that stand between a device and its server."""

import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fedload.protocol.envelope import Envelope
from fedload.protocol.message import split_message
from fedload.protocol.tasks import Describe
from fedload.transport.long_polling import WaitLimit
from fedload.transport.traffic import ByteCounter, CountingSocket
from tests.support.commands import started, wait_until

JSON, HTML = "application/json", "text/html"
WELCOME = 200, JSON, json.dumps({"client": "home-1", "role": "train"})


@contextmanager
def stand_in(answer, tls=None, bodies=None):
    """`answer` gives a path's status, type and body. Yields the port and the paths that were asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if bodies is not None:
                bodies.append(received)
            paths.append(self.path)
            status, content_type, body = answer(self.path)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

        do_PUT = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port, paths
        finally:
            server.shutdown()


def client(fleet, tmp_path, url, *more):
    (tmp_path / "token").write_text("x" * 22)
    files = ["--token", tmp_path / "token", "--readings", fleet / "home-1", "--state", tmp_path / "state"]
    return started("client", "--server", url, *files, *more)


@pytest.mark.slow
def test_it_outlasts_answers_that_are_not_the_servers_and_ends_on_the_servers_refusal(fleet, tmp_path):
    answers = [
        (403, HTML, "<h1>Blocked</h1>"),
        (200, HTML, "<h1>Sign in</h1>"),
        (200, JSON, '{"portal": true}'),
        WELCOME,
        (200, "application/octet-stream", "not a task"),
        (401, JSON, '{"message": "Sign in"}'),
        (401, JSON, '{"error": "No such token."}'),
    ]
    with (
        stand_in(lambda _: answers.pop(0)) as (port, _),
        client(fleet, tmp_path, f"http://127.0.0.1:{port}") as device,
    ):
        printed = device.communicate(timeout=60)[0]
    assert (answers, printed.splitlines()[-1]) == ([], "Error: No such token.")
    assert "Traceback" not in printed


def test_it_sends_a_result_again_after_an_outage_and_reports_a_refusal(fleet, tmp_path):
    task = 200, "application/octet-stream", Envelope(Describe(id="00000000-0", round=0), {}).encode()[0]
    to_reports = [(503, HTML, ""), (400, JSON, '{"error": "Too odd."}'), (401, JSON, '{"error": "Enough."}')]
    bodies = []

    def answer(path):
        return to_reports.pop(0) if "/report" in path else WELCOME if "registration" in path else task

    with (
        stand_in(answer, bodies=bodies) as (port, _),
        client(fleet, tmp_path, f"http://127.0.0.1:{port}") as device,
    ):
        printed = device.communicate(timeout=60)[0]
    reports = (split_message(body, 1000, has_update=False)[0] for body in bodies)
    first, second, third = (json.loads(report)["result"] for report in reports if b'"result"' in report)
    assert (first["kind"], second) == ("describe", first)
    assert third["kind"] == "failure"
    assert "Too odd." in third["message"]
    assert printed.count("describe") == 1  # The task was done once.


def test_its_wait_shrinks_to_fit_a_proxy(fleet, tmp_path):
    def proxy(path):
        if path == "/v1/registration":
            return WELCOME
        time.sleep(min(wait := int(path.partition("=")[2]), 1.5))
        return (504, HTML, "Gateway Time-out") if wait > 1.5 else (204, JSON, "")

    with stand_in(proxy) as (port, paths), client(fleet, tmp_path, f"http://127.0.0.1:{port}"):
        wait_until(lambda: len(paths) >= 4)
    assert paths[1:4:2] == ["/v1/task?wait=3600", "/v1/task?wait=1"]


def test_cuts_at_one_age_shorten_the_wait_and_restarts_do_not():
    limit = WaitLimit()
    assert [limit.note_cut(age) for age in (0.01, 0.01, 7, 900, 60.2, 60.1)] == [False] * 5 + [True]
    assert limit.seconds == 45


def test_it_waits_for_a_certificate_to_become_valid(fleet, tmp_path):
    """`openssl ca` is the one command that takes a start date in every version."""
    (tmp_path / "index").touch()
    (tmp_path / "ca.cnf").write_text(
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\nserial=serial\ndefault_md=sha256\n"
        "policy=any\ncopy_extensions=copy\n[any]\ncommonName=supplied\n"
    )
    for command in (
        "req -newkey rsa:2048 -nodes -subj /CN=mec -addext subjectAltName=DNS:localhost -keyout key -out csr",
        "ca -batch -selfsign -create_serial -config ca.cnf -keyfile key -in csr -out server.pem -notext "
        "-startdate 20900101000000Z -enddate 20910101000000Z",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "key")
    handshakes = []
    tls.sni_callback = lambda *_: handshakes.append(1)
    with (
        stand_in(lambda _: WELCOME, tls) as (port, paths),
        client(fleet, tmp_path, f"https://localhost:{port}", "--ca", tmp_path / "server.pem") as device,
    ):
        assert "not yet valid. Is this machine's clock right?" in device.stdout.readline()
        wait_until(lambda: len(handshakes) >= 3)
    assert paths == []


def test_a_socket_that_refuses_its_options_is_still_taken():
    """A pair of Unix sockets refuses TCP's options, as macOS does once a peer has reset the connection."""
    ours, theirs = socket.socketpair()
    with theirs, CountingSocket.adopt(ours, counter := ByteCounter()) as adopted:
        theirs.sendall(b"abc")
        assert (adopted.recv(9), counter.received) == (b"abc", 3)
