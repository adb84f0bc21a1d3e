"""`household` on `sim` for 20 rounds of 100: the data set's homes, and 100,000 clients generated from them.

python scripts/benchmarks/large_fleet.py DATA [--repeats 3]
"""

import argparse
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from measuring import FEDLOAD, Measured, measure, middle

from fedload_lab.runs.folder import RunFolder

SETTINGS = [
    "training.clients_per_round=100",
    "training.patience=0",
    'baselines=["last_value", "previous_day", "week_mean"]',
]
FLEETS = {"real": 0, "generated": 100_000}


def run(data: str, generated: int) -> tuple[Measured, float, str]:
    with TemporaryDirectory() as scratch:
        folder, settings = RunFolder(Path(scratch) / "run"), [*SETTINGS, f"data.generate={generated}"]
        cost = measure(
            [
                FEDLOAD,
                "run",
                f"--data={data}",
                f"--out={folder.path}",
                *(f"--set={each}" for each in settings),
            ]
        )
        seconds = [each.seconds for each in folder.rounds()]
        rounds = ", ".join(f"{each:.1f}" for each in seconds)
        print(f"{generated:,} generated: {cost}. The rounds took {rounds} s.", flush=True)
        errors = (
            folder.table("sample").query("figure == 'rmse'").set_index("method")[["mean", "low", "high"]]
            if generated
            else folder.table("metrics").groupby("method", sort=False)[["rmse"]].mean()
        )
        return cost, fmean(seconds), errors.to_string(float_format="%.4f")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    laps = [[run(options.data, count) for count in FLEETS.values()] for _ in range(options.repeats)]
    for name, results in zip(FLEETS, zip(*laps, strict=True), strict=True):
        costs, rounds, errors = zip(*results, strict=True)
        print(f"\n{name}: {middle(costs)}, and {median(rounds):.2f} s for the mean round.\n{errors[0]}")
