"""Kill the server or a client at random moments, and compare the run with an undisturbed one.

python scripts/benchmarks/chaos.py FOLDER [--kills 50] [--seed 0] [--data DIR] [--masked]
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import FEDLOAD

ROUNDS = 100
SETTINGS = [
    "aggregation.rule=fedadam",  # This rule keeps state in the server.
    'personalization.private_layers=["skip"]',  # Private layers keep state in each client.
    'codecs.updates=["difference", "top_k", "int8"]',
    'codecs.models=["difference", "top_k", "int8"]',
    f"training.rounds={ROUNDS}",
    "training.patience=0",
    'baselines=["last_value"]',
]
MASKED = ["privacy.masking=true", "codecs.updates=[]", "faults.dropout=0.3"]


def outcome(run: Path) -> tuple[list[tuple[int, str]], bytes, bytes]:
    lines = map(json.loads, (run / "rounds.jsonl").read_text().splitlines())
    forecasts = b"".join(path.read_bytes() for path in sorted(run.glob("clients/*/forecasts.csv")))
    return (
        [(line["round"], line["model_sha256"]) for line in lines],
        (run / "metrics.csv").read_bytes(),
        forecasts,
    )


def kill_one(lab: psutil.Process, rng: random.Random) -> str | None:
    """Kills the server (gunicorn's master or its worker) or a client, with equal probability."""
    part = rng.choice(["fedload_server", "fedload_lab.backends.process.fork_server"])
    with suppress(psutil.Error, IndexError):
        rng.choice([each for each in lab.children(recursive=True) if part in " ".join(each.cmdline())]).kill()
        return "server" if part == "fedload_server" else "client"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", default="bundled:fontana")
    parser.add_argument("--masked", action="store_true", help="with masked sums and dropouts")
    options = parser.parse_args()
    settings = SETTINGS + MASKED * options.masked
    command = [FEDLOAD, "run", "--no-report", "--data", options.data, *(f"--set={each}" for each in settings)]
    undisturbed, disturbed = options.folder / "undisturbed", options.folder / "chaos"
    subprocess.run([*command, "--out", undisturbed], check=True, stdout=subprocess.DEVNULL)

    # Each kill comes at a random time after a random round. A kill after round 0 hits the opening,
    # and a kill after the last round hits the final evaluation.
    rng, killed = random.Random(options.seed), Counter[str]()
    moments = sorted([0, ROUNDS, *(rng.randint(0, ROUNDS - 1) for _ in range(options.kills - 2))])
    lab = psutil.Popen([*command, "--backend", "process", "--out", disturbed], stdout=subprocess.DEVNULL)
    log = disturbed / "rounds.jsonl"
    for moment in moments:
        while lab.poll() is None and not (log.exists() and log.read_text().count("\n") >= moment):
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.5))
        while lab.poll() is None and not (victim := kill_one(lab, rng)):
            time.sleep(0.1)
        killed.update([victim] if lab.poll() is None and victim else [])
    is_same = lab.wait() == 0 and outcome(disturbed) == outcome(undisturbed)
    print(f"Killed {dict(killed)}. Every round's hash, the metrics and the forecasts are the same: {is_same}")
    sys.exit(not is_same)


if __name__ == "__main__":
    main()
