"""A whole command's wall time, and the peak memory of all its processes."""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

FEDLOAD = str(Path(sys.executable).with_name("fedload"))


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int  # the proportional set size (PSS), which counts a shared page once

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e6:,.0f} MB"


def middle(costs: Sequence[Measured]) -> Measured:
    """The median time and the median memory."""
    return Measured(median(each.seconds for each in costs), int(median(each.peak_bytes for each in costs)))


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Measured:
    with TemporaryFile("w+") as output:
        started, peak = time.monotonic(), 0
        process = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
        root = psutil.Process(process.pid)
        while process.poll() is None:
            sampled = time.process_time()
            peak = max(peak, _memory(root))
            # The wait is long enough that sampling takes at most 2% of a core.
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0.25, 50 * (time.process_time() - sampled)))
        seconds = time.monotonic() - started
        if process.returncode:
            output.seek(0)
            raise SystemExit(output.read()[-3000:])
    return Measured(seconds, peak)


def _memory(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for each in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total
