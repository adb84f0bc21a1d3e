from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from fedload_lab.cli.commands.arguments import (
    DAILY_PRESET,
    Backend,
    Data,
    ExperimentName,
    NoReport,
    Retrain,
    Scenario,
    Seed,
    Settings,
    Workers,
    overrides_from,
)


def backtest(
    experiment: ExperimentName = DAILY_PRESET,
    retrain: Retrain = "30d",
    start: Annotated[
        datetime | None,
        Option(
            formats=["%Y-%m-%d"], help="The first day of issue. The default is 8 weeks into the readings."
        ),
    ] = None,
    data: Data = None,
    scenario: Scenario = None,
    backend: Backend = "sim",
    seed: Seed = None,
    settings: Settings = None,
    workers: Workers = None,
    no_report: NoReport = False,
    out: Annotated[Path | None, Option(help="Its folder. The default is a new one in runs/.")] = None,
) -> None:
    """Play a schedule over history. It forecasts each day, and retrains every so often.

    \b
    Example: fedload backtest gate-closure --retrain 30d --start 2017-05-01
    """
    from fedload.errors import FedloadError
    from fedload.experiment.loading import load_experiment, written_keys
    from fedload.experiment.unused import unused_in_a_schedule
    from fedload_lab.backtests.folder import BacktestFolder
    from fedload_lab.backtests.playing import FirstTrainingError, create_backtest
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.backtests import play_and_show
    from fedload_lab.cli.terminal.imports import with_imported_data
    from fedload_lab.runs.folder import RunFolder, new_run_folder

    if backend != "sim":
        raise FedloadError(
            "A backtest runs in virtual time, on sim. `fedload schedule --start` replays on a server."
        )
    overrides, console = overrides_from(settings, data, seed), make_console()
    loaded = load_experiment(experiment, scenario, overrides)
    folder = BacktestFolder(RunFolder(out) if out else new_run_folder(f"backtest-{Path(experiment).stem}"))
    folder.files.require_unused()
    is_new_folder = not folder.path.exists()
    for sentence in unused_in_a_schedule(written_keys(experiment, overrides), loaded):
        console.print(sentence)
    loaded = with_imported_data(console, loaded)
    with console.status("Checking the data"):
        create_backtest(loaded, retrain, start.date() if start else None, folder)
    try:
        play_and_show(console, folder, workers, has_report=not no_report)
    except FirstTrainingError:
        folder.files.remove(keep_folder=not is_new_folder)
        raise
