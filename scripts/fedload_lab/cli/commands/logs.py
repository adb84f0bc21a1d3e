from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def logs(
    run: Annotated[Path, Argument(help="A run folder.")],
    round: Annotated[int | None, Option(min=1, help="Show one round, with each client's part.")] = None,
    client: Annotated[str | None, Option(help="Show one client's part in each round.")] = None,
    follow: Annotated[bool, Option("--follow", help="Keep printing until the run ends.")] = False,
) -> None:
    """Print a run's rounds.

    \b
    Example: fedload logs runs/first --round 2
    """
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.rounds import print_rounds
    from fedload_lab.runs.folder import RunFolder

    print_rounds(make_console(), RunFolder.open(run), round, client, follow)
