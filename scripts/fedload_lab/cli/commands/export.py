from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def export(
    run: Annotated[Path, Argument(help="A complete run's folder.")],
    client: Annotated[
        str | None, Option(help="Export this client's personal model, not the global one.")
    ] = None,
    out: Annotated[Path | None, Option(help="A new folder. The default is one in the run's.")] = None,
) -> None:
    """Write a run's model as model.keras and predictor.tflite, with what is needed to feed them.

    \b
    Example: fedload export runs/first --client house-01
    """
    from fedload_lab.runs.exporting import export_run
    from fedload_lab.runs.folder import RunFolder

    out = out or run / (f"export-{client}" if client else "export")
    export_run(folder := RunFolder.open(run), client, out)
    if folder.complete_summary().clusters and not client:
        print("This is the global model, which is usually poor. --client exports a client's cluster model.")
    if folder.plan().recipe.personalization.adaptive:
        print("This is the model alone. Only `fedload forecast` adds the correction of the method adaptive.")
    print(f"Wrote {', '.join(sorted(path.name for path in out.iterdir()))} to {out}.")
