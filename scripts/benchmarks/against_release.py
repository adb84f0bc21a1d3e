"""This fedload against an earlier commit of it, taken in turn. Run it in the clone.

python scripts/benchmarks/against_release.py COMMIT DATA

DATA needs 200 homes. The earlier commit runs with this environment's libraries.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd
from measuring import FEDLOAD, Measured, measure, middle

from fedload_lab.runs.dataset import DataSet

REPEATS, HOMES = 3, 200
PACKAGES = "shared", "server", "scripts"


def run(arguments: list[str], env: dict[str, str], scratch: Path) -> tuple[Measured, dict[str, float]]:
    out = Path(mkdtemp(dir=scratch))
    cost = measure([FEDLOAD, "run", *arguments, f"--out={out}"], env)
    errors = pd.read_csv(out / "metrics.csv").groupby("method")["rmse"].mean().round(4)
    return cost, {name: errors[name] for name in ("global", "personal", "adaptive") if name in errors}


def main(commit: str, data: str, scratch: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    path = os.pathsep.join(str(scratch / package) for package in PACKAGES)
    versions = {"now": dict(os.environ), commit: os.environ | {"PYTHONPATH": path}}
    homes = json.dumps(list(DataSet.open(data).folders)[-HOMES:])
    naive = '--set=baselines=["last_value", "previous_day", "week_mean"]'
    jobs = {"no options": [], f"{HOMES} homes": [f"--data={data}", f"--set=data.clients={homes}", naive]}
    for env in versions.values():  # These runs fill the cache of plans.
        for more in [], [f"--data={data}", f"--set=data.clients={json.dumps(json.loads(homes)[:5])}"]:
            run([*more, naive, "--set=training.rounds=1", "--no-report"], env, scratch)
    for job, arguments in jobs.items():
        laps = [[run(arguments, env, scratch) for env in versions.values()] for _ in range(REPEATS)]
        for name, results in zip(versions, zip(*laps, strict=True), strict=True):
            costs, errors = zip(*results, strict=True)
            times = ", ".join(f"{cost.seconds:.1f}" for cost in costs)
            print(
                f"{job:12}{name:10}{middle(costs)!s:20}({times} s)  {pd.Series(errors[0]).to_dict()}",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder))
