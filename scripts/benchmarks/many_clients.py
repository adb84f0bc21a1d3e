"""One gunicorn server and 1,000 connected clients, which answer at once, through 10 rounds on loopback.

python scripts/benchmarks/many_clients.py [CLIENTS]
"""

import asyncio
import json
import resource
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from fedload.client.handlers.describe import describe
from fedload.client.identity import ClientData
from fedload.experiment.loading import load_experiment
from fedload.hashing import code_version
from fedload.protocol.operator import Submission
from fedload_lab.backends.process.testbed import Processes
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study

MAX_SECONDS = 300
LATENCIES: dict[str, list[float]] = defaultdict(list)


async def play(port: int, token: str, results: dict[str, Any]) -> None:
    """Acts as a client that sends each model back as its update. Any status but 200 or 204 is fatal."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def request(name: str, line: str, body: bytes = b"") -> bytes:
        started = time.monotonic()
        head = [
            f"{line} HTTP/1.1",
            "Host: x",
            f"Authorization: Bearer {token}",
            f"Content-Length: {len(body)}",
        ]
        writer.write("\r\n".join([*head, "", ""]).encode() + body)
        answer = (await reader.readuntil(b"\r\n\r\n")).decode()
        content = await reader.readexactly(
            int(answer.partition("Content-Length: ")[2].partition("\r")[0] or 0)
        )
        if answer.split()[1] not in ("200", "204"):
            raise SystemExit(f"{line}: {answer}{content!r}")
        LATENCIES[name].append(time.monotonic() - started)
        return content

    await request("registration", "PUT /v1/registration", json.dumps(results["registration"]).encode())
    task, plan = {"kind": ""}, b""
    while task["kind"] != "finish":
        task = json.loads(await request("task, with its wait", "GET /v1/task?wait=300"))
        route, body = "report", json.dumps({"result": results[task["kind"]]}).encode()
        if "model" in task:
            plan = plan or await request("plan", f"GET /v1/plans/{task['plan']}")
            model = await request("model", f"GET /v1/models/{task['model']}")
            route, body = ("update", body + b"\n" + model) if task["kind"] == "train" else (route, body)
        # This request does not wait for the next task, so that only the upload is timed.
        await request(route, f"PUT /v1/tasks/{task['id']}/{route}", body)
    writer.close()


async def main(count: int, folder: Path) -> None:
    settings = {"training.rounds": 10, "baselines": [], "personalization.epochs": []}
    study = Study.check(load_experiment("household", None, settings))
    description = describe(ClientData.read(study.dataset.folders["house-01"]))
    results = {
        "registration": {"version": code_version("fedload"), "data": description.data},
        "describe": description.model_dump(),
        "survey": {"kind": "survey", "train": 6000, "validation": 800, "test": 1700},
        "train": {"kind": "train", "loss": 1},
        "evaluate": {"kind": "evaluate", "rmse": 1},
        "finish": {
            "kind": "finish",
            "scores": {"test": {"global": {"rmse": 1}}},
            "csv_bytes": 1,
            "compressed_bytes": 1,
        },
    }
    study = replace(
        study, roles={f"{each:04}": "train" if each < 0.8 * count else "test" for each in range(count)}
    )
    with closing(Processes(study, RunFolder(folder))) as testbed:
        testbed.start_server()
        run = testbed.submit(Submission(id="0" * 8, experiment=study.experiment)).id
        [worker] = psutil.Process(testbed.supervisor.processes["The server"].pid).children()
        started, peak, threads = time.monotonic(), 0, 0
        clients = asyncio.gather(
            *(play(testbed.port, testbed.token_file(name).read_text(), results) for name in study.roles)
        )
        while (
            not (await asyncio.wait([clients], timeout=0.5))[0] and time.monotonic() < started + MAX_SECONDS
        ):
            peak, threads = max(peak, worker.memory_info().rss), max(threads, worker.num_threads())
        clients.result()
        *_, last = testbed.follow(run)
        rounds = testbed.record(run).rounds
    absences = sum(len(each.absent) for each in rounds)
    print(f"{last.run.status} in {time.monotonic() - started:.0f} s, with {absences} absences.")
    print(f"A round took {np.median([each.seconds for each in rounds]):.1f} s.")
    print(f"The server's worker peaked at {peak / 1e6:.0f} MB and {threads} threads.")
    for name, seconds in LATENCIES.items():
        middle, tail = np.percentile(seconds, [50, 99])
        print(f"{name:22}{len(seconds):7,} requests, median {middle:.2f} s, 99th percentile {tail:.2f} s")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with TemporaryDirectory() as scratch:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000, Path(scratch)))
