"""Time and peak memory of `fedload import` on large files.

python scripts/benchmarks/import_speed.py FOLDER [WIDE_KWH_FILE]

The script writes 2 GB of synthetic files in Pecan Street's layout to FOLDER, and reuses them the next time.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import FEDLOAD

CIRCUITS = ["grid", "solar", "solar2", *(f"circuit{number}" for number in range(72)), "leg1v", "leg2v"]
DAYS = 363  # With a reading every quarter hour, 25 homes have 871,200 rows.


def write_pecan_street(path: Path, homes: int) -> None:
    """Every home has about a fifth of the circuits, and its rows are scattered over the whole file."""
    random = np.random.default_rng(0)
    local = pd.date_range("2018-01-01", periods=96 * DAYS, freq="15min", tz="America/Chicago")
    stamps = local.strftime("%Y-%m-%d %H:%M:%S%z").str[:-2].to_numpy()
    has_circuit = random.random((homes, len(CIRCUITS))) < 0.2
    has_circuit[:, [0, -2, -1]] = True
    cells = np.array([f"{watts / 1000:.3f}" for watts in range(3000)] + [""], dtype=object)
    with path.open("w") as file:
        file.write(",".join(["dataid", "local_15min", *CIRCUITS]) + "\n")
        for rows in np.array_split(random.permutation(homes * len(stamps)), homes):
            home, stamp = np.divmod(rows, len(stamps))
            values = cells[np.where(has_circuit[home], random.integers(0, 3000, has_circuit[home].shape), -1)]
            table = np.column_stack([(100 + home).astype(str), stamps[stamp], values])
            file.writelines(",".join(row) + "\n" for row in table.tolist())


def measure(path: Path, *options: str) -> None:
    with TemporaryDirectory() as scratch:
        command = [FEDLOAD, "import", str(path), *options]
        started = time.monotonic()
        child = subprocess.Popen([*command, "--out", f"{scratch}/data"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
    if status:
        sys.exit(f"The import of {path} failed.")
    megabytes, peak = path.stat().st_size / 1e6, usage.ru_maxrss * 1024 / 1e6
    print(f"{path.name}: {megabytes:.0f} MB in {seconds:.1f} s, with at most {peak:.0f} MB of memory")


def main(folder: Path, wide_files: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for homes in 25, 250:
        path = folder / f"pecan-{homes}.csv"
        if not path.exists():
            write_pecan_street(path.with_suffix(".part"), homes)
            path.with_suffix(".part").rename(path)
        measure(path, "--timezone", "America/Chicago")
    for file in wide_files:
        measure(Path(file), "--unit", "kWh")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
