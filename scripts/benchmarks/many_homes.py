"""`household` on `sim` as the fleet grows, with a tenth of it in each round.

python scripts/benchmarks/many_homes.py DATA FOLDER
"""

import json
import sys
from pathlib import Path

from measuring import measure

from fedload_lab.runs.dataset import DataSet
from fedload_lab.runs.folder import RunFolder

FEDLOAD = Path(sys.executable).with_name("fedload")
COMMON = 20  # This many homes, the last ones, are testing clients in every run.

if __name__ == "__main__":
    names = list(DataSet.open(sys.argv[1]).folders)
    for size in 100, 300, len(names):
        settings = [
            f"data.clients={json.dumps(names[: size - COMMON] + names[-COMMON:])}",
            f"training.clients_per_round={size // 10}",
            'baselines=["last_value", "previous_day", "week_mean"]',
        ]
        run = RunFolder(Path(sys.argv[2]) / str(size))
        cost = measure(
            [
                FEDLOAD,
                "run",
                f"--data={sys.argv[1]}",
                f"--out={run.path}",
                *(f"--set={each}" for each in settings),
            ]
        )
        metrics = run.table("metrics")
        errors = metrics[metrics["client"].isin(names[-COMMON:])].groupby("method")["rmse"].mean()
        print(f"{size} homes: {cost}. RMSE of the common homes: {errors.round(4).to_dict()}", flush=True)
