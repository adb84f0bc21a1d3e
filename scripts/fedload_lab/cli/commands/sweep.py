from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fedload.experiment import DEFAULT_PRESET
from fedload_lab.cli.commands.arguments import (
    Backend,
    Data,
    ExperimentName,
    NoReport,
    Scenario,
    Seed,
    Settings,
    Workers,
    overrides_from,
)


def sweep(
    experiment: ExperimentName = DEFAULT_PRESET,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values of a setting, or of scenario.")
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="VALUE=NAME", help="The name that tables show for a varied value.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds, counting up from --seed.")] = 3,
    against: Annotated[str | None, Option(help="Pair with this method, not with the first setting.")] = None,
    metric: Annotated[
        Literal["rmse", "mae", "mape", "wmape", "nrmse"], Option(help="The error to compare.")
    ] = "rmse",
    role: Annotated[Literal["train", "test"] | None, Option(help="Compare only these clients.")] = None,
    paper_tables: Annotated[
        bool, Option("--paper-tables", help="Also print the first paper's Tables II to V.")
    ] = False,
    data: Data = None,
    scenario: Scenario = None,
    backend: Backend = "sim",
    seed: Seed = None,
    settings: Settings = None,
    workers: Workers = None,
    no_report: NoReport = False,
    out: Annotated[
        Path | None, Option(help="The sweep's folder. The default is named after the command's arguments.")
    ] = None,
) -> None:
    """Run settings over several seeds and compare them. Run it again to continue where it stopped.

    \b
    Example: fedload sweep household --vary data.test_history=14d,90d --role test --against local
    """
    from fedload_lab.backends.base import Options
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.imports import with_imported_data
    from fedload_lab.cli.terminal.reports import write_and_name_report
    from fedload_lab.cli.terminal.sweeps import print_comparison, print_costs, print_paper_tables
    from fedload_lab.sweeps.comparison import gather_scores, verdicts_by_setting
    from fedload_lab.sweeps.costs import gather_rounds
    from fedload_lab.sweeps.folder import Focus
    from fedload_lab.sweeps.grid import parse_variation, with_names
    from fedload_lab.sweeps.sweeping import SweepRequest, run_and_compare

    console = make_console()
    varied = with_names([parse_variation(text) for text in vary or []], name or [])
    focus = Focus(against=against, metric=metric, role=role)
    request = SweepRequest(
        experiment, scenario, overrides_from(settings, data, seed), varied, seeds, focus, backend, out
    )
    folder, cells, runs, focus, comparison = run_and_compare(
        request, Options(console.print, workers), partial(with_imported_data, console)
    )
    if paper_tables:
        print_paper_tables(console, gather_scores(cells, runs, "metrics"), runs[0].complete_summary().unit)
    print_costs(console, gather_rounds(cells, runs))
    print_comparison(console, comparison, verdicts_by_setting(cells, runs, focus))
    console.print(f"Results: {folder}")
    if not no_report:
        write_and_name_report(console, runs, folder, focus)
