from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Complete runs' folders, a sweep's or a backtest's.")
    ],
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
    from fedload_lab.backtests.folder import BacktestFolder
    from fedload_lab.report.backtest import write_backtest_report
    from fedload_lab.report.writing import write_report
    from fedload_lab.sweeps.folder import complete_runs

    if out and out.suffix != ".html":
        raise FedloadError("--out must end in .html. The tables and figures go into a folder of that name.")
    page = out or (runs[0] if len(runs) == 1 else Path()) / ("report-shared.html" if share else "report.html")
    if page.exists() and b"<title>fedload: " not in page.read_bytes():
        raise FedloadError(f"{page} exists, and is no report. Choose another --out.")
    if backtests := [folder for path in runs if (folder := BacktestFolder.at(path))]:
        if len(runs) > 1:
            raise FedloadError(f"{backtests[0].path} is a backtest, so report it alone.")
        write_backtest_report(backtests[0], page, is_shared=share)
    else:
        found = [complete_runs(path) for path in dict.fromkeys(runs)]
        folders, focus = [run for each, _ in found for run in each], found[0][1] if len(found) == 1 else None
        write_report(folders, page, focus, is_shared=share)
    print(f"Report: {page}")
