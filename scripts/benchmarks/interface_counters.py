"""Compare a Compose run's byte counts with the counters of the clients' network interfaces.

python scripts/benchmarks/interface_counters.py FOLDER [more arguments of fedload run]
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import FEDLOAD

from fedload_lab.backends.docker.engine import Project, docker

HEADER_BYTES = 14 + 20 + 32  # Ethernet, IPv4, and TCP with time stamps


def counters() -> tuple[int, int]:
    """Bytes and packets, in and out, over all clients."""
    total_bytes = total_packets = 0
    for service, container in Project().running().items():
        if service != "server":
            [line] = [
                each
                for each in docker("exec", container, "cat", "/proc/net/dev").splitlines()
                if "eth0" in each
            ]
            fields = [int(field) for field in line.partition(":")[2].split()]
            total_bytes, total_packets = (
                total_bytes + fields[0] + fields[8],
                total_packets + fields[1] + fields[9],
            )
    return total_bytes, total_packets


def main() -> None:
    folder = Path(sys.argv[1])
    command = [
        FEDLOAD,
        "run",
        "--backend=docker",
        "--no-report",
        '--set=baselines=["last_value"]',
        *sys.argv[2:],
    ]
    warm_up = [*command, "--set=training.rounds=1", f"--out={folder / 'warm-up'}"]
    # The warm-up starts the containers, so that the measured run does not recreate them.
    subprocess.run(warm_up, check=True, stdout=subprocess.DEVNULL)
    before = counters()
    subprocess.run([*command, f"--out={folder / 'run'}"], check=True, stdout=subprocess.DEVNULL)
    size, packets = (after - earlier for after, earlier in zip(counters(), before, strict=True))
    counted = json.loads((folder / "run" / "summary.json").read_bytes())["bytes"]["total"]
    rest = size - counted - HEADER_BYTES * packets
    print(f"fedload counted {counted:,} B. The interfaces counted {size:,} B ({size / counted - 1:+.1%}).")
    print(f"Headers of {packets:,} packets: {HEADER_BYTES * packets:,} B.")
    print(f"The rest: {rest:,} B ({rest / counted:+.2%}).")


if __name__ == "__main__":
    main()
