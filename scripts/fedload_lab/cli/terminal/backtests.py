"""A backtest's progress and its results."""

from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fedload.protocol.schedule import Schedule
from fedload_lab.backtests.answer import BacktestAnswer
from fedload_lab.backtests.folder import BacktestFolder
from fedload_lab.backtests.playing import Player, play_backtest
from fedload_lab.cli.terminal.schedules import describe_training
from fedload_lab.cli.terminal.tables import print_table


def play_and_show(console: Console, folder: BacktestFolder, workers: int | None, *, has_report: bool) -> None:
    summary, said = folder.summary(), set[str]()
    columns = BarColumn(bar_width=30), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=(summary.final_day - summary.start).days + 1)

        def watch(schedule: Schedule) -> None:
            for training in (each for each in schedule.trainings if each.run not in said):
                said.add(training.run)
                console.print(describe_training(training))
            activity = f"{schedule.next_day}" + ": training" * bool(schedule.training)
            bar.update(task, completed=(schedule.next_day - summary.start).days, description=activity)

        try:
            play_backtest(folder, Player(workers, watch))
        except KeyboardInterrupt:
            console.print(f"Interrupted. `fedload resume {folder.path}` continues the backtest.")
            raise
    answer = BacktestAnswer(folder)
    for level in "homes", "feeders":
        if not (table := answer.by_period("seasons", level)).empty:
            title = f"The {level} by season, with 95% intervals"
            print_table(console, title, list(table.columns), table.to_numpy().tolist())
    console.print("\nVerdict", style="bold")
    console.print(*answer.sentences(), sep="\n")
    console.print(f"\nResults: {folder.path}")
    if has_report:
        _write_report(console, folder, folder.path / "report.html")


def _write_report(console: Console, folder: BacktestFolder, page: Path) -> None:
    from fedload_lab.report.backtest import write_backtest_report

    with console.status("Writing the report"):
        write_backtest_report(folder, page)
    console.print(f"Report: {page}")
