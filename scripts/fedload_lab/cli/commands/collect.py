from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import Authority, OperatorToken, PilotServer, server_access


def collect(
    run: Annotated[str | None, Argument(help="A run's id. The default is all runs.")] = None,
    out: Annotated[Path, Option(help="Where the run folders go.")] = Path("runs"),
    server: PilotServer = None,
    token: OperatorToken = None,
    ca: Authority = None,
) -> None:
    """Write a folder for each complete run on a server that has none yet.

    \b
    Example: fedload collect
    """
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.reports import write_and_name_report
    from fedload_lab.cli.terminal.tables import print_results
    from fedload_lab.execution.collecting import collect_runs

    console = make_console()
    for folder in collect_runs(out, console.print, server_access(server, token, ca), run):
        print_results(console, folder)
        write_and_name_report(console, [folder], folder.path)
