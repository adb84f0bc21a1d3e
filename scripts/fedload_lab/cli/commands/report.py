from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Complete runs' folders, or a sweep's.")],
    share: Annotated[bool, Option("--share", help="Leave out ids, paths and household curves.")] = False,
    out: Annotated[
        Path | None, Option(help="A .html file. The default is in the folder or, for several, in this one.")
    ] = None,
) -> None:
    """Write the report of one run, or of several side by side.

    \b
    Example: fedload report runs/first runs/second --share --out comparison.html
    """
    from fedload.errors import FedloadError
    from fedload_lab.report.writing import write_report
    from fedload_lab.sweeps.folder import complete_runs

    if out and out.suffix != ".html":
        raise FedloadError("--out must end in .html. The tables and figures go into a folder of that name.")
    found = [complete_runs(path) for path in dict.fromkeys(runs)]
    folders, focus = [run for each, _ in found for run in each], found[0][1] if len(found) == 1 else None
    page = out or (runs[0] if len(runs) == 1 else Path()) / ("report-shared.html" if share else "report.html")
    if page.exists() and b"<title>fedload: " not in page.read_bytes():
        raise FedloadError(f"{page} exists, and is no report. Choose another --out.")
    write_report(folders, page, focus, is_shared=share)
    print(f"Report: {page}")
