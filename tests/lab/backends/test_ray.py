"""Two Ray nodes on loopback, and a Ray of the command's own."""

import os
import secrets
import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil
import pytest

from fedload.protocol.tasks import Describe
from fedload_lab.backends.ray.cluster import private_ray_environment
from fedload_lab.backends.ray.testbed import start_in_batches
from fedload_lab.backends.simulation.worker import Assignment
from fedload_lab.runs.study import Study
from tests.support.chaos import MASKED, outcome, stateful
from tests.support.commands import children_of, fedload, started, wait_until
from tests.support.fleets import tiny_arguments, tiny_experiment

pytestmark = pytest.mark.slow
# Ray would swap 127.0.0.1 for the outward address, so the nodes are on 127.0.0.2.
RAY = Path(sys.executable).with_name("ray")


@contextmanager
def node(*arguments):
    """Gives a way to kill it, with all that it has started."""
    command = [RAY, "start", "--block", "--num-cpus=1", "--node-ip-address=127.0.0.2", *arguments]
    with subprocess.Popen(
        [*command, f"--object-store-memory={10**8}"], stdout=subprocess.PIPE, text=True
    ) as process:

        def kill():
            for each in [process.pid, *children_of(process.pid)] if process.poll() is None else []:
                with suppress(ProcessLookupError):
                    os.kill(each, signal.SIGKILL)

        try:
            assert any("runtime started" in line for line in process.stdout)
            yield process, kill
        finally:
            kill()


def is_at_work(process):
    with suppress(psutil.Error):
        return children_of(process.pid, "ray::_call")


@pytest.fixture
def second_node(tmp_path, monkeypatch):
    """Starts two nodes of one core each, for RAY_ADDRESS. Gives the second one, and a way to kill it."""
    with socket.create_server(("127.0.0.2", 0)) as probe:
        port = probe.getsockname()[1]
    for name, value in (
        private_ray_environment(tmp_path)
        | {
            "PYTHONUNBUFFERED": "1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
    ).items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        sockets = stack.enter_context(TemporaryDirectory())  # whose paths must be short
        stack.enter_context(
            node("--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={sockets}")
        )
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.2:{port}")
        yield stack.enter_context(node(f"--address=127.0.0.2:{port}"))


def test_a_run_outlasts_the_loss_of_a_node(fleet, tmp_path, second_node):
    fedload(*tiny_arguments(fleet, tmp_path / "sim", *stateful(100)))
    second, kill_second = second_node
    with started(*tiny_arguments(fleet, tmp_path / "ray", "--backend", "ray", *stateful(100))) as command:
        assert any(line.startswith("round  5") for line in command.stdout)
        wait_until(lambda: is_at_work(second))
        kill_second()
        assert (tmp_path / "ray" / "rounds.jsonl").read_text().count("\n") < 100
        printed = command.communicate(timeout=200)[0]
    assert command.returncode == 0, printed
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "sim")


def test_two_nodes_take_clients_in_batches_and_train_the_baselines(fleet, tmp_path, second_node):
    settings = {
        "model.lookback": "7d",
        "data.generate": 1000,
        "training.rounds": 2,
        "training.epochs": 1,
        "training.clients_per_round": 80,
        "baselines": ["week_mean", "local", "pooled", "pooled_trees"],
    }
    command = [
        "run",
        "frugal",
        "--data",
        fleet,
        "--no-report",
        *(f"--set={key}={value}" for key, value in settings.items()),
    ]
    fedload(*command, "--out", tmp_path / "sim")
    with started(*command, "--backend", "ray", "--out", tmp_path / "ray") as running:
        assert any("Training the baselines" in line for line in running.stdout)
        wait_until(lambda: is_at_work(second_node[0]))
        assert not children_of(running.pid, "loky")  # The command has no workers of its own.
        printed = running.communicate(timeout=200)[0]
    assert running.returncode == 0, printed
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "sim")


def test_a_step_is_cut_into_a_few_batches_for_each_core(fleet, tmp_path):
    study, sizes = Study.check(tiny_experiment(fleet, data__generate=200), rehearse=False), []

    def submit(function, jobs, states, then):
        sizes.append(len(jobs))
        (future := Future()).set_result(then(function(jobs, states)))
        return future

    cluster = SimpleNamespace(cores=lambda: 2, submit=submit)
    workers = SimpleNamespace(source=study.dataset.source, user_files=tuple)
    task = Describe(id="00000000-1", round=0)
    for count in 3, 40, 200:
        names = list(study.roles)[:count]
        futures = start_in_batches(
            cluster, workers, tmp_path, [Assignment(name, "train", task, {}) for name in names]
        )
        assert [each.result().result.data for each in futures] == [
            study.dataset.hashes[name] for name in names
        ]
    assert sizes == [1] * 3 + [5] * 8 + [16] * 12 + [8]


def test_a_masked_run_gives_the_same_bits_on_ray(fleet, tmp_path):
    for backend in "ray", "sim":
        fedload(*tiny_arguments(fleet, tmp_path / backend, "--backend", backend, *MASKED))
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "sim")


def test_a_sweep_on_a_local_ray(fleet, tmp_path):
    for backend in "ray", "sim":
        varied = ["--vary", "training.epochs=1,2", "--set", "model.lookback=7d", "--seeds", 1, "--no-report"]
        fedload(
            "sweep", "frugal", "--data", fleet, *varied, "--backend", backend, "--out", tmp_path / backend
        )
    assert (tmp_path / "ray/comparison.csv").read_text() == (tmp_path / "sim/comparison.csv").read_text()
