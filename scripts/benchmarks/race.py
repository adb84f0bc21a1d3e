"""fedload against Flower's simulation, on the same model, data, cohorts and cores. Linux only.

make benchmark DATA=datasets/london
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from measuring import FEDLOAD, Measured, measure, middle
from scipy.stats import ttest_ind

from fedload.basics import PERIODS
from fedload.client.batches import training_examples, usual_scale
from fedload.federation.cohorts import draw_cohort
from fedload.models.cache import exported_model
from fedload.models.in_subprocess import run_in_subprocess
from fedload.series.readings import read_readings
from fedload.series.windows import Windows
from fedload_lab.backends.ray.cluster import private_ray_environment
from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

SETTINGS = [
    "training.patience=0",
    "personalization.epochs=[]",
    "personalization.adaptive=false",
    'baselines=["last_value", "previous_day", "week_mean"]',
]
SCENARIOS = {"paper": ["--scenario=3"], "household": []}
CORES, SEEDS = 2, 5
NEGLIGIBLE = 0.005  # fedload's codecs and Flower's plain floats may differ by this share of the error.


def prepare_peer(run: RunFolder, folder: Path) -> None:
    """Encodes Flower's inputs and builds its model in advance, so that neither counts in its time."""
    experiment, recipe, roles = run.experiment(), run.plan().recipe, run.complete_summary().roles
    for client, readings in DataSet.open(experiment.data.path, experiment.data.clients).folders.items():
        windows = Windows(read_readings(readings), recipe.layout)
        rows = {period: np.arange(len(windows.origins(period))) for period in PERIODS}
        inputs, targets, _, error_scale = training_examples(windows, rows["train"], usual_scale(windows))
        np.savez(
            folder / f"{client}-train.npz", inputs=inputs, targets=np.column_stack([targets, error_scale])
        )
        for period in PERIODS[1:]:
            encoded, actual = windows.encoded(period, rows[period]), windows.actuals(windows.origins(period))
            np.savez(folder / f"{client}-{period}.npz", actual=actual, **encoded._asdict())
    np.save(folder / "first.npy", exported_model(recipe.model, experiment.seed)[1])
    run_in_subprocess("fedload.models.deployment", recipe.model, [folder / "first.npy", folder], ())
    as_layers = (
        "import keras, numpy; numpy.savez('first.npz', *keras.saving.load_model('model.keras').get_weights())"
    )
    subprocess.run([sys.executable, "-c", as_layers], cwd=folder, check=True, capture_output=True)
    training, trainers = experiment.training, [name for name, role in roles.items() if role == "train"]
    rounds = [
        (
            draw_cohort(trainers, experiment, done + 1),
            training.learning_rate * (1 - training.decay * done / training.rounds),
        )
        for done in range(training.rounds)
    ]
    testing = [name for name in roles if name not in trainers]
    job = training.model_dump() | {
        "rounds": rounds,
        "clients": list(roles),
        "testing": testing,
        "cores": CORES,
    }
    (folder / "job.json").write_text(json.dumps(job))


def flower_environment(folder: Path, uses_xla: bool) -> dict[str, str]:
    env = os.environ | {"RACE_FOLDER": str(folder), "RACE_XLA": str(int(uses_xla))}
    env |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"} | private_ray_environment(folder)
    return env | {"PYTHONPATH": str(Path(__file__).resolve().with_name("peer")), "OMP_NUM_THREADS": "1"}


def race(preset: str, data: str, peers: Path, repeats: int, folder: Path) -> None:
    def ours(*more: str, **env: str) -> tuple[Measured, float]:
        command = [FEDLOAD, "run", preset, *SCENARIOS[preset], f"--data={data}", "--no-report", *more]
        out = Path(mkdtemp(dir=folder, prefix="run-"))
        measured = measure(
            [*command, *(f"--set={each}" for each in SETTINGS), f"--out={out}"], os.environ | env
        )
        return measured, float(RunFolder(out).table("metrics").query("method == 'global'")["rmse"].mean())

    def flower(uses_xla: bool) -> tuple[Measured, float]:
        env = flower_environment(folder, uses_xla)
        measured = measure([peers / "bin" / "python", "-c", "import flower_app; flower_app.main()"], env)
        return measured, float((folder / "rmse").read_text())

    ours()  # This first run fills the cache of plans.
    prepare_peer(RunFolder(next(folder.glob("run-*"))), folder)
    entrants: dict[str, Callable[[], tuple[Measured, float]]] = {
        "fedload": ours,
        "Flower, XLA": lambda: flower(True),
        "fedload, process": lambda: ours("--backend=process"),
        "Flower, plain fit": lambda: flower(False),
        "fedload, no plan cached": lambda: ours(XDG_CACHE_HOME=mkdtemp(dir=folder)),
    }
    results: dict[str, list[tuple[Measured, float]]] = {name: [] for name in entrants}
    for repeat in range(repeats):
        # The last two entrants run only once.
        for name, enter in list(entrants.items())[: 3 if repeat else None]:
            results[name].append(enter())
    for name, laps in results.items():
        cost = middle([lap for lap, _ in laps])
        times = ", ".join(f"{lap.seconds:.1f}" for lap, _ in laps)
        print(
            f"{preset:10}{name:26}{cost!s:20}RMSE {median(rmse for _, rmse in laps):.4f}  ({times} s)",
            flush=True,
        )
    # Flower shuffles its batches anew in each run, so each of its runs is like one more seed.
    seeds = [results["fedload"][0][1], *(ours(f"--seed={seed}")[1] for seed in range(1, SEEDS))]
    theirs = [rmse for name, laps in results.items() if name.startswith("Flower") for _, rmse in laps]
    for side, errors in ("fedload's seeds", seeds), ("Flower's runs", theirs):
        print(f"{preset:10}The RMSE of {side}: {', '.join(f'{each:.4f}' for each in errors)}.", flush=True)
    is_close = abs(mean(theirs) / mean(seeds) - 1) < NEGLIGIBLE
    if not is_close and ttest_ind(seeds, theirs).pvalue < 0.05:
        sys.exit("The two sides do not reach the same RMSE.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a data set with no gaps")
    parser.add_argument("--peers", type=Path, default=Path(".race"), help="Flower's environment")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--preset", choices=SCENARIOS, action="append")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    for preset in options.preset or SCENARIOS:
        with TemporaryDirectory() as folder:
            race(preset, options.data, options.peers.absolute(), options.repeats, Path(folder))


if __name__ == "__main__":
    main()
