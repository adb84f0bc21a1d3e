from pathlib import Path
from typing import Annotated

from typer import Argument

from fedload_lab.cli.commands.arguments import NoReport, Workers


def resume(
    run: Annotated[Path, Argument(help="A run's folder, or a backtest's.")],
    workers: Workers = None,
    no_report: NoReport = False,
) -> None:
    """Continue a run that was interrupted, killed or stopped. It ends with the model it would have had.

    \b
    Example: fedload resume runs/first
    """
    from fedload_lab.backends.base import Options
    from fedload_lab.backtests.folder import BacktestFolder
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.progress import progress_bar
    from fedload_lab.cli.terminal.reports import write_and_name_report
    from fedload_lab.cli.terminal.tables import print_results
    from fedload_lab.execution.runner import resume_run
    from fedload_lab.execution.unprotected import repeat_unprotected
    from fedload_lab.runs.folder import RunFolder

    if backtest := BacktestFolder.at(run):
        from fedload_lab.cli.terminal.backtests import play_and_show

        play_and_show(make_console(), backtest, workers, has_report=not no_report)
        return
    folder, console = RunFolder.open(run), make_console()
    with progress_bar(console, folder.experiment().training.rounds) as watch:
        resume_run(folder, Options(console.print, workers), watch)
    print_results(console, folder)
    if not no_report:
        repeat_unprotected(folder, Options(console.print, workers))
        write_and_name_report(console, [folder], folder.path)
