"""The `fedload` command as a user runs it."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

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


@contextmanager
def started(*arguments):
    """A command in the background, which is ended if it outlasts the test."""
    command = [FEDLOAD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_a_device(*arguments):
    """Runs a command where pandas and TensorFlow cannot be imported."""
    code = (
        "import sys; sys.modules.update(pandas=None, tensorflow=None); import fedload_lab.cli as c; c.main()"
    )
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def make_certificate(folder, name):
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    more = ["-addext", "subjectAltName=DNS:localhost", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command.split(), *more], cwd=folder, check=True, capture_output=True)


def children_of(parent, pattern="."):
    """And theirs, the oldest first."""
    children = sorted(
        psutil.Process(parent).children(recursive=True), key=lambda each: (each.create_time(), each.pid)
    )
    found = []
    for child in children:
        with suppress(psutil.Error):
            found += [child.pid] if re.search(pattern, " ".join(child.cmdline())) else []
    return found


def have_ended(processes):
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(map(str, processes))], capture_output=True, text=True
    )
    return all(state.startswith("Z") for state in states.stdout.split())


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.02)
    return result
