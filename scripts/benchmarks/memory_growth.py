"""The memory of the server and the clients over 200 rounds of real HTTP.

python scripts/benchmarks/memory_growth.py FOLDER [more arguments of fedload run]
"""

import subprocess
import sys

import psutil
from measuring import FEDLOAD


def resident(lab: psutil.Process) -> dict[str, int]:
    """The resident memory of each childless process. That leaves out gunicorn's idle master."""
    return {
        f"{'server' if 'fedload_server' in each.cmdline() else 'client'} {each.pid}": each.memory_info().rss
        for each in lab.children(recursive=True)
        if not each.children()
    }


def main() -> None:
    settings = [
        "--set=training.rounds=205",
        "--set=training.patience=0",
        '--set=baselines=["last_value"]',
        *sys.argv[2:],
    ]
    command = [FEDLOAD, "run", "--backend=process", "--no-report", "--out", sys.argv[1], *settings]
    lab, sizes = psutil.Popen(command, stdout=subprocess.PIPE, text=True), {}
    for line in lab.stdout:
        if line.startswith(("round 20 ", "round 200 ")):
            sizes[int(line.split()[1])] = resident(lab)
    for kind in "server", "client":
        growth, name = max(
            (sizes[200][name] / size - 1, name) for name, size in sizes[20].items() if kind in name
        )
        print(f"{kind}: {sizes[20][name] / 1e6:.1f} MB at round 20, and {growth:+.1%} at round 200, at most")
    sys.exit(lab.wait())


if __name__ == "__main__":
    main()
