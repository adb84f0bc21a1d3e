"""A pilot's server and 10,000 light clients that call in, through five masked rounds on loopback.

python scripts/benchmarks/many_clients.py [--clients 10000] [--cohort 1000] [--call-in 60]

Every client takes part in the opening and in the end. A fiftieth of them are testing clients.
"""

import argparse
import asyncio
import resource
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
from light_client import CHANGE, LATENCIES, LightClient
from measuring import FEDLOAD

from fedload.client.handlers.describe import describe
from fedload.experiment.loading import load_experiment
from fedload.hashing import code_version
from fedload.models.cache import exported_model
from fedload.protocol.operator import Submission
from fedload.protocol.plan import Plan
from fedload.protocol.results import Done, Registration, Result, Surveyed
from fedload_lab.backends.pilot import Pilot
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.summary import ServerAccess

ROUNDS, RUN = 5, "0" * 8


async def follow(pilot: Pilot, worker: psutil.Process) -> None:
    peak = threads = 0
    while not (await asyncio.to_thread(pilot.runs))[0].has_ended:
        peak, threads = max(peak, worker.memory_info().rss), max(threads, worker.num_threads())
        await asyncio.sleep(0.5)
    print(f"The server peaked at {peak / 1e6:.0f} MB and {threads} threads.")
    print(f"It used {sum(worker.cpu_times()[:2]):.0f} s of CPU time.")


async def play(pilot: Pilot, worker: psutil.Process, port: int, tokens: list[str], spread: int) -> None:
    description = describe(DataSet.open("bundled:fontana").source("house-01").load())
    registration = Registration(version=code_version("fedload"), data=description.data, packed=True)
    results: dict[str, Result] = {
        "describe": description,
        "private_survey": Surveyed(train=1, validation=1, test=0),
        "private_finish": Done(),
    }
    following = asyncio.create_task(follow(pilot, worker))
    clients: asyncio.Future[Any] = asyncio.gather(
        *(
            LightClient(port, token, registration, results).play(place / len(tokens) * spread, following.done)
            for place, token in enumerate(tokens)
        )
    )
    await asyncio.wait([clients, following], return_when=asyncio.FIRST_COMPLETED)
    clients.cancel()
    with suppress(asyncio.CancelledError):
        await clients


def show_results(pilot: Pilot, seconds: float) -> None:
    record = pilot.record(RUN)
    if record.run.status != "complete":
        sys.exit(f"The run is {record.run.status}. {record.run.error}")
    recipe = Plan.decode(pilot.latest(RUN, "plan")).recipe
    change = np.frombuffer(pilot.latest(RUN, "model"), "<f4") - exported_model(recipe.model, recipe.seed)[1]
    absences = sum(len(each.absent) for each in record.rounds) + len(record.state.left_out)
    print(f"Complete in {seconds:.0f} s, with {absences} absences.")
    print(f"A round took {median(each.seconds for each in record.rounds):.1f} s.")
    print(f"{sum(map(len, LATENCIES.values())):,} requests, and none failed.")
    for name, times in LATENCIES.items():
        middle, tail = np.percentile(times, [50, 99])
        print(f"{name:20}{len(times):9,} requests, median {middle:.3f} s, 99th percentile {tail:.3f} s")
    if absences or not np.allclose(change, ROUNDS * CHANGE, rtol=0.01):
        sys.exit("Some clients were absent, or the model is not the sum of their updates.")


def main(count: int, cohort: int, call_in: int, folder: Path) -> None:
    names = [f"{number:05}" for number in range(count)]
    testing = names[-(count // 50) :]
    for role, members in ("train", names[: -len(testing)]), ("test", testing):
        subprocess.run([FEDLOAD, "enroll", *members, f"--role={role}"], cwd=folder, check=True)
    settings = {
        "data.split": "14d",
        "data.test_clients": testing,
        "training.rounds": ROUNDS,
        "training.patience": 0,
        "training.clients_per_round": cohort,
        "codecs.models": [],
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    access = ServerAccess(url=f"http://127.0.0.1:{port}", token_file=folder / "fedload-server/operator.token")
    with (folder / "server.log").open("w") as log:
        server = psutil.Popen(
            [FEDLOAD, "serve", f"--port={port}", f"--call-in={call_in}"], cwd=folder, stdout=log
        )
    try:
        while "token" not in (folder / "server.log").read_text() and server.poll() is None:
            time.sleep(0.1)
        with closing(Pilot(access)) as pilot:
            pilot.submit(Submission(id=RUN, experiment=load_experiment("household", None, settings)))
            tokens, started = [(folder / f"{name}.token").read_text() for name in names], time.monotonic()
            asyncio.run(play(pilot, server.children()[0], port, tokens, call_in))
            show_results(pilot, time.monotonic() - started)
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=10_000)
    parser.add_argument("--cohort", type=int, default=1000)
    parser.add_argument("--call-in", type=int, default=60, help="with 0, up to 2,000 clients wait instead")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with TemporaryDirectory() as scratch:
        main(options.clients, options.cohort, options.call_in, Path(scratch))
