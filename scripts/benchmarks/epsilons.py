"""The error of `private` against epsilon and the number of training homes, on 200 homes that did not train.

python scripts/benchmarks/epsilons.py DATA FOLDER

DATA needs 1,000 clients. A run that FOLDER holds already is not repeated.
"""

import sys
from pathlib import Path
from typing import Any

from fedload_lab import api
from fedload_lab.runs.dataset import DataSet

TESTING_HOMES = 200
SIZES, EPSILONS = (20, 100, 800), (0, 8, 3, 1)


def mean_rmse(preset: str, name: str, training: list[str], settings: dict[str, Any]) -> dict[str, float]:
    folder = Path(sys.argv[2]) / name
    common = {
        "data.clients": training + testing,
        "data.test_clients": testing,
        "baselines": ["last_value", "week_mean"],
        "personalization.epochs": [],
        "personalization.adaptive": False,
    }
    if not folder.exists():
        api.run(preset, data=sys.argv[1], settings=common | settings, out=folder, report=False)
    errors = api.load(folder).metrics.query("role == 'test'").groupby("method")["rmse"].mean()
    return {str(method): round(rmse, 4) for method, rmse in errors.items()}


if __name__ == "__main__":
    names = list(DataSet.open(sys.argv[1]).folders)
    testing = names[-TESTING_HOMES:]
    for size in SIZES:
        for epsilon in EPSILONS:
            errors = mean_rmse("private", f"{size}-{epsilon}", names[:size], {"privacy.epsilon": epsilon})
            print(f"{size} homes, epsilon {epsilon or 'off'}: {errors['global']}", flush=True)
    print(f"frugal, {SIZES[-1]} homes:", mean_rmse("frugal", "frugal", names[: SIZES[-1]], {}), flush=True)
    alone = {"baselines": ["last_value", "week_mean", "local"], "privacy.epsilon": 0}
    print("Training alone:", mean_rmse("private", "alone", names[: SIZES[0]], alone)["local"])
