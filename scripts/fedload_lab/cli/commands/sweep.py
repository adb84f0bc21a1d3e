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
    from fedload.errors import FedloadError
    from fedload.experiment.loading import written_keys
    from fedload.experiment.unused import unused_settings
    from fedload.files import write_atomically
    from fedload_lab.backends.base import Options
    from fedload_lab.backends.registry import choose_backend
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.imports import with_imported_data
    from fedload_lab.cli.terminal.reports import write_and_name_report
    from fedload_lab.cli.terminal.sweeps import print_comparison, print_costs, print_paper_tables
    from fedload_lab.sweeps.comparison import compare_runs, gather_scores, verdicts_by_setting
    from fedload_lab.sweeps.costs import gather_rounds
    from fedload_lab.sweeps.folder import Focus, Sweep, settings_of_format_1
    from fedload_lab.sweeps.grid import default_folder, make_grid, parse_variation, require_method
    from fedload_lab.sweeps.running import run_sweep

    console = make_console()
    varied = [parse_variation(text) for text in vary or []]
    overrides = overrides_from(settings, data, seed)
    written = written_keys(experiment, overrides) | {key for key, _ in varied}
    kept = {key: value for key, value in settings_of_format_1(out).items() if key not in written}
    cells = make_grid(experiment, scenario, kept | overrides, varied, seeds)
    require_method(cells, against)
    for sentence in unused_settings(written, [cell.experiment for cell in cells]):
        console.print(sentence)
    if role == "test" and not all(cell.experiment.data.test_clients for cell in cells):
        raise FedloadError("--role test needs testing clients. Set data.test_clients.")
    cells = [cell._replace(experiment=with_imported_data(console, cell.experiment)) for cell in cells]
    folder = out or default_folder(experiment, cells)
    runs = run_sweep(cells, choose_backend(backend)[0], folder, Options(console.print, workers))

    focus = Focus(against=against, metric=metric, role=role)
    if paper_tables:
        print_paper_tables(console, gather_scores(cells, runs, "metrics"), runs[0].complete_summary().unit)
    comparison = compare_runs(cells, runs, focus)
    Sweep(runs=tuple(run.path.name for run in runs), focus=focus).write(folder)
    write_atomically(
        folder / "comparison.csv", comparison.table.to_csv(index=False, float_format="%.7g").encode()
    )
    rounds = gather_rounds(cells, runs)
    write_atomically(folder / "rounds.csv", rounds.to_csv(index=False, float_format="%.7g").encode())
    print_costs(console, rounds)
    print_comparison(console, comparison, verdicts_by_setting(cells, runs, focus))
    console.print(f"Results: {folder}")
    if not no_report:
        write_and_name_report(console, runs, folder, focus)
