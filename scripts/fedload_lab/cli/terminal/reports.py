"""Writing the report at the end of a command, and printing its path."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from rich.console import Console

from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.folder import Focus


def import_report() -> None:
    """The report's libraries take most of a second to import, which a command can do while it waits."""
    for module in "fedload_lab.report.writing", "matplotlib.backends.backend_pdf", "fontTools.subset":
        import_module(module)


def write_and_name_report(
    console: Console, runs: Sequence[RunFolder], folder: Path, focus: Focus | None = None
) -> None:
    # The report is imported late, since that takes half a second.
    from fedload_lab.report.writing import write_report

    with console.status("Writing the report"):
        write_report(runs, folder / "report.html", focus)
    console.print(f"Report: {folder / 'report.html'}")
