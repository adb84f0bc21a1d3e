"""`serve`, `enroll`, `client`, `run --server` and `revoke`, over TLS on loopback."""

import shutil
import socket
import struct
import threading
from contextlib import ExitStack, closing

import pytest
import requests

from fedload.transport.connection import Connection
from tests.support.commands import fedload, make_certificate, refusal, started, summary_of
from tests.support.fleets import NAMES, tiny_arguments, write_fleet
from tests.support.proxy import RecordingProxy


@pytest.mark.slow
def test_a_pilot(fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "server", "other":
        make_certificate(tmp_path, name)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def client(name, host="localhost", port=port, ca="server.pem"):
        where = ["--server", f"https://{host}:{port}", "--ca", ca, "--token", f"{name}.token"]
        return ["client", *where, "--readings", fleet / name, "--state", name, "--allow-plain"]

    with ExitStack() as stack:
        server = stack.enter_context(
            started("serve", "--port", port, "--cert", "server.pem", "--key", "server.key")
        )
        assert "with TLS" in server.stdout.readline()
        for name in (*NAMES, "absent"):
            fedload("enroll", name, "--role", "test" if name == "home-4" else "train")
        fedload("revoke", "absent")
        assert "not trusted" in refusal(*client("home-1", ca="other.pem"))
        assert "mismatch" in refusal(*client("home-1", host="127.0.0.1"))

        proxy = stack.enter_context(closing(RecordingProxy(port)))
        clients = [stack.enter_context(started(*client(name, port=proxy.port))) for name in NAMES]
        arguments = tiny_arguments(
            fleet, "pilot", "--server", f"https://localhost:{port}", "--ca", "server.pem"
        )
        assert "Network gain" in fedload(*arguments[:2], *arguments[4:], "--set=privacy.masking=false")
        assert "shows no client's readings" in (tmp_path / fedload("report", "pilot").split()[1]).read_text()
        crossed = bytes(proxy.up + proxy.down)

        fedload("revoke", "home-1")
        clients[0].kill()
        assert "valid bearer token" in refusal(*client("home-1"))

    fedload(*tiny_arguments(fleet, "sim"))
    assert (tmp_path / "pilot/metrics.csv").read_text() == (tmp_path / "sim/metrics.csv").read_text()
    assert summary_of(tmp_path / "pilot")["bytes"]["total"] == pytest.approx(len(crossed), rel=0.01)
    assert not (tmp_path / "pilot" / "clients").exists()
    assert list(tmp_path.glob("home-2/runs/*/forecasts.csv"))
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("pilot/**/*") if path.is_file())
    assert not any(path.read_bytes() in kept + crossed for path in tmp_path.rglob("*.token"))
    assert b"HTTP/1.1" not in crossed


@pytest.mark.slow
def test_each_run_takes_the_readings_as_they_are_when_it_opens(tmp_path, monkeypatch):
    def write(hours):
        shutil.rmtree("homes", ignore_errors=True)
        write_fleet(tmp_path / "homes", change=lambda name, power: power[:hours])

    def run(out, command=fedload, *more):
        settings = [
            "--set",
            "baselines=[]",
            "--set",
            "training.deadline=20",
            "--set=privacy.masking=false",
            *more,
        ]
        return command("run", "frugal", "--server", url, "--no-report", "--out", out, *settings)

    monkeypatch.chdir(tmp_path)
    write(400)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"
    for name in NAMES:
        fedload("enroll", name, "--role", "test" if name == "home-4" else "train")
    with ExitStack() as stack:
        stack.enter_context(started("serve", "--port", port))
        for name in NAMES:
            files = ["--token", f"{name}.token", "--readings", f"homes/{name}", "--state", name]
            client = stack.enter_context(started("client", "--server", url, *files, "--allow-plain"))
            assert any("connected" in line for line in client.stdout)
        run("first")
        assert "past the readings' end" in run("late", refusal, "--set", "data.split=[2024-01-20,2024-01-25]")
        write(720)
        run("second")
        with (tmp_path / "homes/home-1/readings.csv").open("a") as file:
            file.write("2024-01-31T00:00:00Z,2.71 kettle\n")
        assert "home-1: cannot read its readings" in run("third")
    assert b"kettle" not in b"".join(path.read_bytes() for path in tmp_path.glob("fedload-server/*"))
    fedload(
        "run",
        "frugal",
        "--data",
        write_fleet(tmp_path / "all"),
        "--no-report",
        "--out",
        "sim",
        "--set",
        "baselines=[]",
    )
    first, second, sim = (summary_of(tmp_path / name)["model_sha256"] for name in ("first", "second", "sim"))
    assert first != second == sim


def test_a_handshake_that_is_cut_off_is_a_reason_to_retry():
    def reset(listener):
        with listener.accept()[0] as peer:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            peer.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reset, args=[listener]).start()
        connection = Connection(f"https://localhost:{listener.getsockname()[1]}", "token")
        with pytest.raises(requests.ConnectionError):
            connection.request("GET", "/health")


def test_plain_http_is_for_loopback_alone(tmp_path):
    (tmp_path / "token").write_text("x" * 22)
    assert "give --cert" in refusal("serve", "--host", "0.0.0.0", cwd=tmp_path)
    plain = ["--server", "http://mec.invalid:8000", "--token", "token"]  # refused before any look-up
    assert "Use https://" in refusal("client", *plain, "--readings", ".", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["token"]
