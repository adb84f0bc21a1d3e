from pathlib import Path
from typing import Annotated

from typer import Option


def collect(out: Annotated[Path, Option(help="Where the run folders go.")] = Path("runs")) -> None:
    """Write a folder for each complete run on the Compose testbed that has none yet.

    \b
    Example: fedload collect
    """
    from fedload_lab.collecting import collect_runs
    from fedload_lab.terminal import make_console
    from fedload_lab.terminal.reports import write_and_name_report
    from fedload_lab.terminal.tables import print_results

    console = make_console()
    for folder in collect_runs(out, console.print):
        print_results(console, folder)
        write_and_name_report(console, [folder], folder.path)
