"""Kill anything at any moment, and the run ends with the same model."""

import os
import random
import resource
import signal
import time
from contextlib import suppress

import pytest

from tests.support.chaos import outcome, stateful
from tests.support.commands import children_of, fedload, have_ended, refusal, started, summary_of, wait_until
from tests.support.fleets import tiny_arguments

ROUNDS = 120


@pytest.fixture(scope="module")
def undisturbed(fleet, tmp_path_factory):
    fedload(*tiny_arguments(fleet, out := tmp_path_factory.mktemp("undisturbed") / "run", *stateful(ROUNDS)))
    return outcome(out)


def rounds_in(run):
    return (run / "rounds.jsonl").read_text().count("\n") if (run / "rounds.jsonl").exists() else 0


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
def test_a_run_resumes_after_ctrl_c_and_after_a_kill(undisturbed, fleet, tmp_path, backend):
    run = tmp_path / "run"
    sittings = [
        (tiny_arguments(fleet, run, "--backend", backend, *stateful(ROUNDS)), signal.SIGINT, "Interrupted"),
        (["resume", run, "--no-report"], signal.SIGKILL, "was killed"),
    ]
    for arguments, ending, said in sittings:
        with started(*arguments) as command:
            assert any(line.startswith("round") for line in command.stdout)
            children = children_of(command.pid)
            command.send_signal(ending)
            assert "Traceback" not in command.communicate(timeout=60)[0]
        wait_until(lambda children=children: have_ended(children))
        assert said in fedload("logs", run, "--follow").splitlines()[-1]
    with (run / "rounds.jsonl").open("a") as log:
        log.write('{"round": 5')  # a line that the kill cut short
    assert "Network gain" in fedload("resume", run)
    assert outcome(run) == undisturbed
    assert not (run / "state").exists()


@pytest.mark.parametrize(
    ("backend", "kills"), [("sim", 2), pytest.param("process", 8, marks=pytest.mark.slow)]
)
def test_chaos(undisturbed, fleet, tmp_path, backend, kills):
    run, chance = tmp_path / "run", random.Random(0)
    with started(*tiny_arguments(fleet, run, "--backend", backend, *stateful(ROUNDS))) as command:
        for kill in range(kills):
            wait_until(lambda kill=kill: rounds_in(run) > 2 * kill)
            victims = wait_until(lambda: children_of(command.pid, "LokyProcess|fedload_server|fork_server"))
            time.sleep(chance.uniform(0, 0.05))
            with suppress(ProcessLookupError):
                os.kill(victims[0] if kill == 0 else chance.choice(victims), signal.SIGKILL)
        assert rounds_in(run) < ROUNDS
        printed = command.communicate(timeout=120)[0]
    assert command.returncode == 0, printed
    assert outcome(run) == undisturbed


@pytest.mark.slow
@pytest.mark.parametrize("pause", [0.002, 0.01, 0.03])
def test_two_quick_ctrl_c_end_the_command_cleanly(fleet, tmp_path, pause):
    with started(*tiny_arguments(fleet, tmp_path / "run", "--set", "training.rounds=9999")) as command:
        assert any(line.startswith("round") for line in command.stdout)
        for _ in range(2):
            command.send_signal(signal.SIGINT)
            time.sleep(pause)
        try:
            assert "Traceback" not in command.communicate(timeout=20)[0]
        finally:
            command.kill()
    assert summary_of(tmp_path / "run")["status"] == "stopped"


@pytest.mark.slow
def test_a_full_disk_stops_the_run_cleanly(undisturbed, fleet, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    message = refusal(*tiny_arguments(fleet, tmp_path / "run", *stateful(ROUNDS)), preexec_fn=small_disk)
    assert "cannot be written" in message
    assert "fedload resume" in message
    assert 0 < rounds_in(tmp_path / "run") < ROUNDS
    fedload("resume", tmp_path / "run", "--no-report")
    assert outcome(tmp_path / "run") == undisturbed


@pytest.mark.slow
def test_a_run_has_one_writer_and_can_be_canceled(fleet, tmp_path):
    run = tmp_path / "run"
    with started(*tiny_arguments(fleet, run, "--set", "training.rounds=9999")) as command:
        assert any(line.startswith("round") for line in command.stdout)
        assert "Another command is running" in refusal("resume", run)
        fedload("cancel", run)
        assert "canceled" in command.communicate(timeout=60)[0]
    assert (summary_of(run)["status"], (run / "state").exists()) == ("canceled", False)
    assert "was canceled" in refusal("resume", run)
