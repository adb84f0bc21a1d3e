from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def replay(
    run: Annotated[Path, Argument(help="A complete asynchronous run's folder.")],
    data: Annotated[Path | None, Option(help="The run's data set, if it is elsewhere now.")] = None,
) -> None:
    """Repeat an asynchronous run in its logged order. It checks that every round gives the logged model.

    \b
    Example: fedload replay runs/async
    """
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.execution.replay import replay as replay_rounds
    from fedload_lab.runs.folder import RunFolder

    console = make_console()
    for log in replay_rounds(RunFolder.open(run), data):
        console.print(f"round {log.round:>2}  {len(log.clients)} updates  model {log.model_sha256[:12]}")
    console.print("Every round gives the logged model.")
