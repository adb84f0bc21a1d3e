from pathlib import Path
from typing import Annotated

from typer import Argument


def cancel(run: Annotated[Path, Argument(help="A run folder.")]) -> None:
    """End a run for good, whether it is going or stopped. Its logs stay.

    \b
    Example: fedload cancel runs/first
    """
    from fedload_lab.execution.runner import cancel_run
    from fedload_lab.runs.folder import RunFolder

    cancel_run(RunFolder.open(run), print)
    print(f"Canceled {run}.")
