"""The preset `feeder` on a data set that is cut into feeders in the order of its clients.

python scripts/benchmarks/feeders.py DATA FOLDER

The homes' own model is kept small here. It changes `bottom_up`, and not the feeders' forecast.
"""

import shutil
import sys
from pathlib import Path

from fedload_lab import api
from fedload_lab.importing.appending import append_files
from fedload_lab.importing.options import ImportOptions
from fedload_lab.runs.dataset import DataSet

SMALL = {
    "model.name": "linear",
    "model.features": ["recent"],
    "training.rounds": 1,
    "training.clients_per_round": 10,
    "personalization.epochs": [],
    "personalization.adaptive": False,
    "privacy.masking": False,  # This is for the homes' model. A feeder's sums are always masked.
}
CASES = ("midnight", 0), ("midnight", 0.1), ("10:00", 0)


def with_feeders(source: DataSet, count: int, folder: Path) -> Path:
    data, size = folder / f"data-{count}", len(source.folders) // count
    shutil.copytree(source.name, data)
    rows = (f"{client},feeder-{place // size + 1:02}" for place, client in enumerate(source.folders))
    (table := folder / "feeders.csv").write_text("\n".join(["client,feeder", *rows]))
    append_files([], data, ImportOptions(feeders=table))
    return data


if __name__ == "__main__":
    for feeders in 5, 20:
        homes = with_feeders(DataSet.open(sys.argv[1]), feeders, Path(sys.argv[2]))
        for issue, away in CASES:
            settings = SMALL | {"model.issue": issue, "model.horizon": "24h", "faults.dropout": away}
            out = homes.with_name(f"{feeders}-{issue[:2]}-{away}")
            metrics = api.run("feeder", data=homes, settings=settings, out=out, report=False).table(
                "feeder-metrics"
            )
            own, naive = (metrics[metrics["method"] == method] for method in ("feeder", "week_mean"))
            changes = ", ".join(f"{each:+.1%}" for each in naive["feeder_change"].agg(["mean", "min", "max"]))
            print(
                f"{feeders} feeders at {issue}, {away:.0%} away: RMSE {own['rmse'].mean():.3f}, "
                f"against week_mean {changes}, in band {own['coverage'].mean():.1f}%",
                flush=True,
            )
