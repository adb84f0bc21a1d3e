"""The live page and the commands that it shows, against a pilot of real processes."""

import os
import signal
import socket
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from fedload.errors import FedloadError
from fedload_lab.backends.operator import Operator, UnreachableError
from tests.support.browser import browser_page
from tests.support.commands import children_of, fedload, refusal, started, summary_of
from tests.support.fleets import NAMES
from tests.support.runs import run_unreported

pytestmark = pytest.mark.slow
QUICK = [
    "--set",
    "model.lookback=7d",
    "--set",
    "privacy.masking=false",
    "--set",
    "training.rounds=3",
    "--no-report",
]


def test_an_operator_sees_who_is_up_why_a_round_waits_and_how_it_ended(fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    access = ["--server", f"http://127.0.0.1:{port}"]
    for name in NAMES:
        fedload("enroll", name, "--out", f"{name}.token")
    with ExitStack() as stack:
        server, page = (
            stack.enter_context(started("serve", "--port", port)),
            stack.enter_context(browser_page()),
        )
        devices = {
            name: stack.enter_context(
                started(
                    "client",
                    *access,
                    "--token",
                    f"{name}.token",
                    "--readings",
                    fleet / name,
                    "--state",
                    name,
                    "--allow-plain",
                )
            )
            for name in NAMES
        }
        page.goto(fedload("open", *access).strip())
        expect(page.locator("#fleet")).to_have_text("Clients: 4 of 4 connected", timeout=60_000)

        printed = fedload("run", "frugal", *access, *QUICK, "--out", "runs/good")
        good = summary_of(tmp_path / "runs/good")["id"]
        assert f"Run: {good}" in printed
        expect(page.locator("#title")).to_have_text(f"Run {good}, frugal, runs/good")
        # The server's verdict has the figures of the lab's.
        difference = next(line for line in printed.splitlines() if "95% interval" in line).split(" than ")[0]
        expect(page.locator("#verdict")).to_contain_text(difference.replace("Federation", "It"))
        logs, collect = (line.split()[1:] for line in page.locator("#commands").inner_text().splitlines())
        assert "round  3  4 clients" in fedload(*logs)
        fedload(*collect, "--out", "collected")
        assert (tmp_path / f"collected/pilot-{good}/metrics.csv").read_text() == (
            tmp_path / "runs/good/metrics.csv"
        ).read_text()
        assert fedload("logs", good).startswith("round  1")
        assert "no run '00000000'" in refusal("logs", "00000000", *access)
        diverging = [
            "--set",
            "training.learning_rate=3",
            "--set",
            "personalization.adaptive=false",
            "--set",
            "personalization.epochs=[]",
        ]
        fedload("run", "frugal", *access, *QUICK, *diverging)
        expect(page.locator("#verdict.bad")).to_be_visible()
        expect(page.locator("#runs tr").nth(1)).to_contain_text("worse than")

        devices["home-2"].kill()
        expect(page.locator("#clients .not-connected")).to_contain_text("home-2", timeout=10_000)
        waiting = stack.enter_context(started("run", "frugal", *access, *QUICK, "--out", "runs/waiting"))
        expect(page.locator("#waiting")).to_contain_text(
            "Waiting for home-2 (not connected). The deadline is in 9 min", timeout=30_000
        )
        expect(page.locator("#fleet")).to_have_text("Clients: 3 of 4 connected")
        fedload(*page.locator("#commands").inner_text().splitlines()[1].split()[1:])
        assert "was canceled" in waiting.communicate(timeout=30)[0]
        assert summary_of(tmp_path / "runs/waiting")["status"] == "canceled"
        fedload("run", "frugal", *access, *QUICK, "--set", "training.deadline=3")
        expect(page.locator("#left-out")).to_have_text("Left out: home-2: missed the deadline.")
        expect(page.locator("#fleet")).to_have_text("Clients: 3 of 4 connected")

        [worker] = children_of(server.pid)
        os.kill(worker, signal.SIGSTOP)
        try:
            page.set_viewport_size({"width": 390, "height": 600})
            page.locator("#rounds").scroll_into_view_if_needed()
            expect(page.locator("#trouble")).to_contain_text("does not answer", timeout=10_000)
            expect(page.locator("#trouble")).to_be_in_viewport()
        finally:
            os.kill(worker, signal.SIGCONT)
        expect(page.locator("#trouble")).to_be_empty(timeout=10_000)
        server.terminate()
        expect(page.locator("#trouble")).to_contain_text("does not answer", timeout=10_000)


@pytest.mark.parametrize(
    ("error", "stops"),
    [(UnreachableError("silent"), []), (FedloadError("broken"), [True]), (KeyboardInterrupt(), [False])],
)
def test_only_an_interrupt_counts_as_the_operators_stop(fleet, tmp_path, monkeypatch, error, stops):
    sent = []
    monkeypatch.setattr(Operator, "stop", lambda self, run, has_failed: sent.append(has_failed))
    monkeypatch.setattr(Operator, "follow", Mock(side_effect=error))
    with pytest.raises(type(error)):
        run_unreported("frugal", data=fleet, backend="process", out=tmp_path)
    assert sent == stops
