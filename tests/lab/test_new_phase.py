"""A new phase with two message trips, all in this file: clients commit to a secret, and then reveal it.

Every process of the run calls `install` as it starts, in place of the lines that would list the phase.
"""

import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from fedload.client.gate import DISCLOSED
from fedload.client.handlers import HANDLERS
from fedload.client.outcome import Outcome
from fedload.errors import FedloadError
from fedload.federation.phases import ROUND
from fedload.federation.phases.base import Closed, RoundPhase
from fedload.hashing import sha256
from fedload.protocol.results import Result
from fedload.protocol.task_list import TASKS
from fedload.protocol.tasks import Task
from tests.support.commands import CHECKOUT, children_of, fedload, have_ended, started, summary_of, wait_until


class Pledged(Result):
    kind: Literal["pledge"] = "pledge"
    value: str


class Pledge(Task):
    result_type = Pledged

    kind: Literal["pledge"] = "pledge"
    reveal: bool


@dataclass(frozen=True)
class PledgePhase(RoundPhase[Pledged]):
    name = "pledge"

    commitments: dict[str, bytes] | None = None  # None during the first trip

    def participants(self, run):
        return list(self.commitments or run.clients.rosters.able_to_train)

    def task(self, run, client, header):
        return Pledge(**header, reveal=bool(self.commitments))

    def check(self, run, client, result, update):
        if self.commitments and sha256(bytes.fromhex(result.value)) != self.commitments[client].hex():
            raise FedloadError("That is not the secret that it committed to.")

    def close(self, run, results, tasks, resources):
        values = {client: result.value for client, result in results.items()}
        if not self.commitments:
            return Closed(
                run, PledgePhase({client: bytes.fromhex(value) for client, value in values.items()})
            )
        (notes() / f"revealed-{run.round}").write_text(json.dumps(values))
        return Closed(run)


def handle_pledge(task, client, blobs, store):
    secret = store.once(f"secret-{task.round}", lambda: os.urandom(16))
    if not task.reveal:
        with (notes() / "commitments").open("a") as file:
            file.write(f"{task.round} {client.name} {sha256(secret)}\n")
        return Outcome(Pledged(value=sha256(secret)))
    while task.round == 2 and not (notes() / "killed").exists():
        (notes() / "between-the-trips").touch()
        time.sleep(0.02)
    return Outcome(Pledged(value=secret.hex()))


def install():
    TASKS.append(Pledge)
    ROUND.insert(0, PledgePhase)
    HANDLERS[Pledge] = handle_pledge
    DISCLOSED[Pledged] = {"value"}


def notes():
    """The folder through which the test watches the run's processes."""
    return Path(os.environ["PLEDGE_NOTES"])


def arguments(fleet, out):
    settings = ["--set", "training.rounds=3", "--set", "baselines=[]", "--set", "model.lookback=7d"]
    return ["run", "frugal", "--data", fleet, "--out", out, "--no-report", *settings]


@pytest.fixture(scope="module")
def usual_model(fleet, tmp_path_factory):
    fedload(*arguments(fleet, run := tmp_path_factory.mktemp("usual") / "run"))
    return summary_of(run)["model_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
def test_it_survives_a_kill_between_its_trips(usual_model, fleet, tmp_path, monkeypatch, backend):
    (tmp_path / "sitecustomize.py").write_text("from tests.lab.test_new_phase import install\ninstall()\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(CHECKOUT)]))
    monkeypatch.setenv("PLEDGE_NOTES", str(tmp_path))
    with started(*arguments(fleet, run := tmp_path / "run"), "--backend", backend) as command:
        wait_until((tmp_path / "between-the-trips").exists)
        children = children_of(command.pid)
        command.send_signal(signal.SIGKILL)
        wait_until(lambda: have_ended(children))
    assert [file.name for file in tmp_path.glob("revealed-*")] == ["revealed-1"]
    (tmp_path / "killed").touch()
    fedload("resume", run, "--no-report")

    # Each client committed once in each round, and revealed that very secret.
    revealed = [
        f"{round} {client} {sha256(bytes.fromhex(secret))}"
        for round in (1, 2, 3)
        for client, secret in json.loads((tmp_path / f"revealed-{round}").read_text()).items()
    ]
    assert sorted((tmp_path / "commitments").read_text().splitlines()) == revealed
    assert len(revealed) == 9
    assert (summary_of(run)["model_sha256"], summary_of(run)["absences"]) == (usual_model, {})
