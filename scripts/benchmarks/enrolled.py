"""What a round of 100 training and 20 testing clients costs the engine, as more clients are enrolled.

The engine runs on its SQLite store, with the `household` model. The clients answer at once.

python scripts/benchmarks/enrolled.py [ENROLLED...]
"""

import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from fedload.client.handlers.describe import describe
from fedload.client.identity import ClientData
from fedload.experiment.loading import load_experiment
from fedload.federation.clock import Clock
from fedload.federation.engine import Engine
from fedload.federation.opening import new_run
from fedload.models.cache import exported_model
from fedload.protocol.results import Evaluated, Result, Surveyed, TaskReport, Trained
from fedload_lab.runs.study import Study
from fedload_server.database import Database
from fedload_server.store import Store

ROUNDS, COHORT, TESTING = 30, 100, 20


def play_step(engine: Engine, database: Database, result: Result) -> None:
    """Answers all open tasks and closes the step. Each update is the downloaded model, unchanged."""
    report = TaskReport(result=result)
    with database.transaction():
        for client, task, *_ in list(engine.open_rows.values()):
            named = task.downloads().get("model")
            model = engine.download(client, named) if named else None
            engine.accept(client, task.id, report, model if task.takes_update else None)
    engine.close_step()


def measure(enrolled: int, folder: Path) -> None:
    names = [f"{number:07}" for number in range(enrolled)]
    settings = {"training.rounds": ROUNDS + 1, "training.clients_per_round": COHORT}
    experiment = load_experiment("household", None, settings | {"data.test_clients": names[:TESTING]})
    readings = Study.check(load_experiment("household", None, {})).dataset.folders["house-01"]
    with closing(Database(folder)) as database:
        store, started = Store(database), time.perf_counter()
        store.add_run(new_run("0" * 8, experiment, names, {}), b"")
        engine = Engine(store.of("0" * 8), Clock(), exported_model)
        play_step(engine, database, describe(ClientData.read(readings)))
        play_step(engine, database, Surveyed(train=6000, validation=800, test=1700))
        opening, seconds = time.perf_counter() - started, []
        for _ in range(ROUNDS):
            started = time.perf_counter()
            play_step(engine, database, Trained(loss=1))
            play_step(engine, database, Evaluated(rmse=1))
            seconds.append(time.perf_counter() - started)
        assert engine.run.round == ROUNDS + 1
    print(
        f"{enrolled:>9,} enrolled: a round takes {1000 * median(seconds):.0f} ms, the opening {opening:.1f} s"
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ["1000", "100000"]):
        with TemporaryDirectory() as scratch:
            measure(count, Path(scratch))
