from pathlib import Path
from typing import Annotated

from typer import Option


def collect(out: Annotated[Path, Option(help="Where the run folders go.")] = Path("runs")) -> None:
    """Write a folder for each complete run on the Compose testbed that has none yet.

    \b
    Example: fedload collect
    """
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.reports import write_and_name_report
    from fedload_lab.cli.terminal.tables import print_results
    from fedload_lab.execution.collecting import collect_runs

    console = make_console()
    for folder in collect_runs(out, console.print):
        print_results(console, folder)
        write_and_name_report(console, [folder], folder.path)
