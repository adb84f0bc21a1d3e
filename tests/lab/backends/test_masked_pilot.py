"""A pilot with default settings, over real sockets, and masked runs in the lab."""

import json
import socket
from contextlib import ExitStack, closing

import pandas as pd
import pytest

from fedload.series.readings import data_hash
from fedload_lab.backends.base import Options
from fedload_lab.execution.unprotected import repeat_unprotected
from tests.support.commands import fedload, refusal, started, summary_of
from tests.support.masked import SEVEN, SMALL, write_seven
from tests.support.proxy import RecordingProxy, bodies_sent
from tests.support.runs import run_unreported

SETTINGS = [
    "--set=training.rounds=2",
    "--set=model.lookback=7d",
    '--set=baselines=["last_value","week_mean"]',
]
RANDOM_FIELDS = {"keys", "boxes", "numbers", "shares", "data"}


def run_pilot(folder, change, *presets):
    """What home-1 sent in the first two runs, and what each run printed."""
    homes, sent, printed = write_seven(folder / "homes", change), [], []
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for name in SEVEN:
        fedload("enroll", name, "--role", "test" if name == "home-7" else "train", cwd=folder)
    with ExitStack() as stack:
        stack.enter_context(started("serve", "--port", port, "--state", folder / "fedload-server"))
        proxy = stack.enter_context(closing(RecordingProxy(port)))
        run = ["run", "--server", f"http://127.0.0.1:{port}", *SETTINGS]
        for name in reversed(SEVEN):  # The proxy needs a server that is up, so its client comes last.
            url = f"http://127.0.0.1:{proxy.port if name == 'home-1' else port}"
            files = [
                "--token",
                folder / f"{name}.token",
                "--readings",
                homes / name,
                "--state",
                folder / name,
            ]
            client = stack.enter_context(started("client", "--server", url, *files))
            assert any("connected" in line for line in client.stdout)
        for preset in presets:
            printed.append(" ".join(fedload(*run, preset, "--out", preset, cwd=folder).split()))
            sent.append(bytes(proxy.up))
        assert "--allow-plain" in refusal(
            *run, "frugal", "--set=privacy.masking=false", "--out", "plain", cwd=folder
        )
    return sent[min(len(sent) - 1, 1)], printed


def in_the_clear(stream):
    """Each message, with the length in place of whatever is masked, encrypted or a key."""
    for path, body in bodies_sent(stream):
        if body:
            report, _, weights = body.partition(b"\n")
            message = json.loads(report)
            fields = message.get("result", message)
            assert set(message) <= {"version", "data", "timezone", "packed", "result", "seconds", "bytes"}
            assert not weights or fields["kind"] == "masked"
            shown = {key: len(value) if key in RANDOM_FIELDS else value for key, value in fields.items()}
            yield path.rpartition("/")[2], shown, len(weights)


@pytest.mark.slow
def test_nothing_outside_a_masked_vector_depends_on_a_homes_load(tmp_path):
    def other_load(name, power):
        if name == "home-1":
            power = 3 * power[::-1] ** 2
            power[400] = 10_000
        return power

    first, (masked, feeder, noisy) = run_pilot(
        tmp_path / "first", lambda name, power: power, "frugal", "feeder", "private"
    )
    second, _ = run_pilot(tmp_path / "second", other_load, "frugal", "feeder")
    assert "The feeder's forecast" in feeder
    assert fedload("forecast", tmp_path / "first" / "feeder", "--feeders").count("\nall,") == 24
    assert list(in_the_clear(first)) == list(in_the_clear(second))
    assert sum(weights > 0 for *_, weights in in_the_clear(first)) == 4
    assert data_hash(tmp_path / "first" / "homes" / "home-1").encode() not in first

    # The fleet's figures are those that the lab gets from the same homes.
    pilot, settings = (
        tmp_path / "first" / "frugal",
        ["--set=privacy.masking=true", '--set=data.test_clients=["home-7"]'],
    )
    fedload(
        "run",
        "frugal",
        "--data",
        tmp_path / "first" / "homes",
        *SETTINGS,
        *settings,
        "--out",
        tmp_path / "lab",
    )
    fleet, lab = (
        pd.read_csv(run / "metrics.csv").groupby("method").rmse.mean() for run in (pilot, tmp_path / "lab")
    )
    pd.testing.assert_series_equal(fleet, lab, rtol=1e-5)
    for key in "model_sha256", "centralized_bytes", "privacy":
        assert summary_of(pilot)[key] == summary_of(tmp_path / "lab")[key]
    assert f"has a mean RMSE of {fleet['adaptive']:.4f} kW" in masked
    assert "from a masked sum" in (pilot / "report.html").read_text()
    fedload("report", pilot, "--share")
    assert "home-" not in (pilot / "report-shared.html").read_text()
    assert "report it alone" in refusal("report", pilot, tmp_path / "lab", "--out", tmp_path / "both.html")

    assert "The fleet is too small for this epsilon" in noisy
    assert "No scores were collected" in noisy
    assert summary_of(tmp_path / "first" / "private")["privacy"]["epsilon"] == pytest.approx(1, abs=1e-3)
    assert len(list(tmp_path.glob("first/home-2/runs/*/results.json"))) == 3


@pytest.mark.slow
def test_the_lab_has_every_table_of_a_masked_run_and_one_hash_on_two_back_ends(tmp_path):
    homes, settings = write_seven(tmp_path / "homes"), SMALL
    plain = run_unreported(
        "frugal", data=homes, settings=settings | {"privacy.masking": "auto"}, out=tmp_path / "plain"
    )
    sim, process = (
        run_unreported("frugal", data=homes, settings=settings, backend=name, out=tmp_path / name)
        for name in ("sim", "process")
    )
    assert sim.summary["model_sha256"] == process.summary["model_sha256"] != plain.summary["model_sha256"]
    pd.testing.assert_frame_equal(sim.metrics, plain.metrics, rtol=1e-3, atol=1e-5)
    assert (sim.summary["privacy"]["masking"], plain.summary["privacy"]["masking"]) == (True, False)
    assert not list(tmp_path.glob("*/**/*once-sum*"))


@pytest.mark.slow
def test_the_report_gives_the_cost_of_protection_against_a_plain_run(tmp_path):
    homes, run = write_seven(tmp_path / "homes"), tmp_path / "private"
    settings = SMALL | {"privacy.epsilon": 2}
    noisy = run_unreported("private", data=homes, settings=settings, out=run)
    fedload("report", run)
    assert "`fedload resume` on this run makes one" in (run / "report.html").read_text()

    fedload("resume", run)
    off = {"privacy.epsilon": 0, "privacy.masking": False}
    plain = run_unreported("private", data=homes, settings=settings | off, out=tmp_path / "plain")
    costs = pd.read_csv(run / "report" / "privacy-cost.csv").set_index("what")["change"]
    errors = [each.metrics.query("method == 'global'").rmse.mean() for each in (noisy, plain)]
    assert costs["RMSE of global, kW"] == pytest.approx(errors[0] / errors[1] - 1, rel=1e-4)
    sizes = [each.summary["bytes"]["total"] for each in (noisy, plain)]
    assert costs["bytes a client"] == pytest.approx(sizes[0] / sizes[1] - 1, rel=0.01)
    assert "epsilon allowed,2" in (run / "report" / "privacy.csv").read_text()


def test_the_unprotected_repeat_differs_only_by_the_protection(tmp_path):
    changes = {"privacy.epsilon": 3, "codecs.updates": ["int4"], "training.patience": 1, "training.rounds": 3}
    settings = SMALL | changes | {"training.min_improvement": 0.9}
    run = run_unreported(
        "frugal", data=write_seven(tmp_path / "homes"), settings=settings, out=tmp_path / "run"
    )
    repeat_unprotected(run.folder, Options(print, workers=0))
    repeat = run.folder.unprotected.complete_summary()
    assert (repeat.rounds, repeat.bytes_by_kind["update"]) == (3, run.summary["bytes_by_kind"]["update"])
