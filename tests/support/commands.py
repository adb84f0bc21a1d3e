"""The `fedload` command as a user runs it."""

import json
import subprocess
import sys
import time
from pathlib import Path

FEDLOAD = Path(sys.executable).with_name("fedload")
CHECKOUT = Path(__file__).parents[2]


def fedload(*arguments, **options):
    done = subprocess.run([FEDLOAD, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments, **options):
    """The one message of a command that must fail."""
    done = subprocess.run([FEDLOAD, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.1)
    return result
