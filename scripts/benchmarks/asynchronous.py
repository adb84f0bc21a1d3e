"""The simulated time that asynchronous rounds take to reach the synchronous run's final validation error.

python scripts/benchmarks/asynchronous.py DATA FOLDER

Every fifth training client is on nb-iot, and all others are on lte.
Both modes get the same number of updates.
"""

import sys
from pathlib import Path

from fedload_lab import api
from fedload_lab.runs.dataset import DataSet

ROUNDS, BUFFER = 20, 5

if __name__ == "__main__":
    clients = list(DataSet.open(sys.argv[1]).folders)
    training = clients[: len(clients) * 4 // 5]
    common = {
        "links.profiles": ["lte"],
        "links.by_client": [{"client": client, "link": "nb-iot"} for client in training[4::5]],
        "training.patience": 0,
        "baselines": [],
        "personalization.epochs": [],
        "personalization.adaptive": False,
    }
    modes: dict[str, dict[str, object]] = {
        "sync": {"training.rounds": ROUNDS},
        "async": {
            "training.rounds": ROUNDS * len(training) // BUFFER,
            "training.mode": "async",
            "training.buffer": BUFFER,
        },
    }
    for seed in range(3):
        usual, buffered = (
            api.run(
                "household",
                data=sys.argv[1],
                settings=common | own | {"seed": seed},
                out=Path(sys.argv[2], f"{mode}-{seed}"),
                report=False,
            )
            for mode, own in modes.items()
        )
        goal, last = usual.rounds.iloc[-1], buffered.rounds.iloc[-1]
        reached = buffered.rounds[buffered.rounds["rmse"] <= goal["rmse"]]["time"]
        tests = (each.metrics["rmse"].mean() for each in (usual, buffered))
        print(
            f"seed {seed}: sync ends at {goal['rmse']:.4f} after {goal['time']:.0f} s. "
            f"async reaches that after {reached.min():.0f} s, "
            f"and ends at {last['rmse']:.4f} after {last['time']:.0f} s.",
            "Test RMSE: {:.4f} and {:.4f}.".format(*tests),
            flush=True,
        )
