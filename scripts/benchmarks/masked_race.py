"""A masked round of `household` beside Flower's SecAgg+, with the same clients and neighbors. Linux only.

make .race/installed && python scripts/benchmarks/masked_race.py DATA

fedload's round also holds the masked sum of the validation errors. Flower's has no evaluation.
"""

import json
import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import FEDLOAD, measure
from race import CORES, SETTINGS, flower_environment, prepare_peer

from fedload.experiment.schema import MIN_GROUP
from fedload.privacy.graph import graph_for
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

ROUNDS = 4  # The first round warms up, and is left out.


def show(name: str, clients: int, rounds: list[tuple[float, int]]) -> None:
    seconds, uploaded = map(median, zip(*rounds[1:], strict=True))
    print(f"{clients:4} clients  {name:18}{seconds:7.2f} s {uploaded / clients / 1e3:7.1f} kB up", flush=True)


def race(data: str, clients: int, folder: Path) -> None:
    settings = [
        *SETTINGS,
        f"data.clients={json.dumps(list(DataSet.open(data).folders)[:clients])}",
        "data.test_clients=[]",
        f"training.rounds={ROUNDS}",
        "training.clients_per_round=all",
        "privacy.masking=true",
    ]
    for backend in "sim", "process":
        run = RunFolder(folder / backend)
        options = [f"--data={data}", f"--backend={backend}", f"--out={run.path}", "--no-report"]
        measure([FEDLOAD, "run", "household", *options, *(f"--set={each}" for each in settings)])
        show(f"fedload, {backend}", clients, [(each.seconds, each.bytes_up) for each in run.rounds()])
    prepare_peer(run, folder)
    graph = graph_for(clients, MIN_GROUP)
    shape = {"RACE_NEIGHBORS": str(graph.degree), "RACE_THRESHOLD": str(graph.threshold)}
    command = [Path(".race/bin/python").absolute(), "-c", "import flower_secagg; flower_secagg.main()"]
    measure(command, flower_environment(folder, uses_xla=True) | shape)
    show("Flower, XLA", clients, json.loads((folder / "rounds.json").read_bytes()))
    print(
        f"{run.complete_summary().weights:,} weights, {graph.degree} neighbors, threshold {graph.threshold}"
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    for size in 25, 100:
        with TemporaryDirectory() as scratch:
            race(sys.argv[1], size, Path(scratch))
