"""Time real transfers on slowed links, at the client, against size / rate + latency.

python scripts/benchmarks/link_speed.py
"""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from fedload.client.identity import Client, ClientData
from fedload.client.work import perform
from fedload.experiment.links import PROFILES, Link
from fedload.experiment.loading import load_experiment
from fedload.hashing import code_version
from fedload.privacy.policy import LAB_POLICY
from fedload.protocol.results import Registration
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import kind_of
from fedload.transport.connection import Connection, read_token
from fedload_lab.backends.process.testbed import Processes
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study

NAME = "house-01"


def measure(name: str, link: Link, folder: Path) -> None:
    """Acts as the only client of a `household` run, up to its first update."""
    settings = {"data.clients": [NAME], "data.test_clients": 0, "links.profiles": [link.model_dump()]}
    settings |= {"codecs.models": [], "codecs.updates": []}
    study = Study.check(load_experiment("household", None, settings))
    client = Client(NAME, "train", ClientData.read(study.dataset.folders[NAME]), folder, LAB_POLICY)
    with closing(Processes(study, RunFolder(folder))) as testbed:
        testbed.start_server()
        testbed.submit(study.submission("0" * 8))
        connection = Connection(f"http://127.0.0.1:{testbed.port}", read_token(testbed.token_file(NAME)))
        connection.request(
            "PUT",
            "/registration",
            Registration(version=code_version("fedload"), data=client.data.data_hash).encode(),
        )

        def timed(what: str, method: str, path: str, body: bytes | None = None) -> bytes:
            connection.counter.take()
            started = time.monotonic()
            answer = connection.request(method, path, body)
            seconds, (up, down) = time.monotonic() - started, connection.counter.take()
            expected = (up / link.up + down / link.down) * 8 / 1000 + link.latency
            if what in ("model", "update"):
                print(f"{name:28}{what:8}{up + down:7} B{seconds:8.3f} s{seconds / expected - 1:+8.1%}")
            return answer

        for _ in "describe", "survey", "train":
            task = decode_task(connection.request("GET", "/task?wait=60"))
            blobs = {
                blob: timed(blob, "GET", f"/{kind_of(blob)}s/{hash}")
                for blob, hash in task.downloads().items()
            }
            route, body = perform(task, client, blobs).message((0, 0))
            timed(route, "PUT", f"/tasks/{task.id}/{route}", body)


if __name__ == "__main__":
    lossless = {
        f"{name}, with no loss": link.model_copy(update={"loss": 0}) for name, link in PROFILES.items()
    }
    for name, link in (lossless | {name: link for name, link in PROFILES.items() if link.loss}).items():
        with TemporaryDirectory() as folder:
            measure(name, link, Path(folder))
