from pathlib import Path
from typing import Annotated

from typer import Argument


def cancel(run: Annotated[Path, Argument(help="A run folder.")]) -> None:
    """End a run for good, whether it is going or stopped. Its logs stay.

    \b
    Example: fedload cancel runs/first
    """
    from fedload_lab.run_folder import RunFolder
    from fedload_lab.runner import cancel_run

    cancel_run(RunFolder.open(run), print)
    print(f"Canceled {run}.")
