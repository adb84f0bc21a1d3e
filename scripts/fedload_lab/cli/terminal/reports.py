"""The end of a command that has made runs."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.folder import Focus


def write_and_name_report(
    console: Console, runs: Sequence[RunFolder], folder: Path, focus: Focus | None = None
) -> None:
    from fedload_lab.report.writing import write_report  # half a second to import, so only when asked

    with console.status("Writing the report"):
        write_report(runs, folder / "report.html", focus)
    console.print(f"Report: {folder / 'report.html'}")
