from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def planning(
    run: Annotated[Path, Argument(help="A complete run's folder.")],
    clients: Annotated[
        list[int] | None, Option(min=1, max=10**9, help="A fleet size. May be repeated.")
    ] = None,
    step: Annotated[
        list[str] | None, Option(help="A reading interval, such as 15min. May be repeated.")
    ] = None,
    history: Annotated[
        list[str] | None, Option(help="A length of history, such as 730d. May be repeated.")
    ] = None,
) -> None:
    """Print a run's accuracy against its bytes, and project its network gain to other deployments.

    \b
    Example: fedload planning runs/first --clients 50000 --step 15min --history 730d
    """
    from fedload.errors import FedloadError
    from fedload.series.times import parse_duration
    from fedload_lab.analysis.planning import accuracy_by_bytes, projections
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.planning import print_planning
    from fedload_lab.runs.folder import RunFolder

    folder = RunFolder.open(run)
    folder.require_complete()
    try:
        steps, histories = ([parse_duration(text) for text in texts or ()] for texts in (step, history))
    except ValueError as error:
        raise FedloadError(f"{error}.") from None
    projected = projections(folder, clients or (), steps, histories)
    print_planning(make_console(), accuracy_by_bytes(folder), projected, folder.complete_summary().unit)
