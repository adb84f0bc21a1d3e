from pathlib import Path
from typing import Annotated

from typer import Option

from fedload.experiment import DEFAULT_PRESET
from fedload_lab.cli.commands.arguments import (
    Authority,
    Backend,
    Data,
    ExperimentName,
    NoReport,
    OperatorToken,
    Scenario,
    Seed,
    Settings,
    Workers,
    overrides_from,
    server_access,
)


def run(
    experiment: ExperimentName = DEFAULT_PRESET,
    data: Data = None,
    scenario: Scenario = None,
    backend: Backend = "sim",
    seed: Seed = None,
    settings: Settings = None,
    workers: Workers = None,
    no_report: NoReport = False,
    out: Annotated[Path | None, Option(help="The run folder. The default is a new one in runs/.")] = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Run on a pilot's server and its clients.")
    ] = None,
    token: OperatorToken = None,
    ca: Authority = None,
) -> None:
    """Run an experiment and print its tables.

    \b
    Example: fedload run paper --scenario 3 --set training.rounds=10
    """
    from fedload.errors import FedloadError
    from fedload.experiment.loading import load_experiment, written_keys
    from fedload.experiment.unused import unused_settings
    from fedload_lab.backends.base import Options
    from fedload_lab.backends.pilot import study_on_server, unused_in_a_pilot
    from fedload_lab.backends.registry import check_for, choose_backend
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.imports import with_imported_data
    from fedload_lab.cli.terminal.progress import progress_bar
    from fedload_lab.cli.terminal.reports import import_report, write_and_name_report
    from fedload_lab.cli.terminal.tables import print_results
    from fedload_lab.execution.build_notice import BuildNotice
    from fedload_lab.execution.runner import run_study
    from fedload_lab.execution.tracebacks import keeping_traceback
    from fedload_lab.execution.unprotected import repeat_unprotected
    from fedload_lab.runs.folder import RunFolder, new_run_folder

    access, overrides = server_access(server, token, ca), overrides_from(settings, data, seed)
    loaded, written = load_experiment(experiment, scenario, overrides), written_keys(experiment, overrides)
    ignored = unused_settings(written, [loaded])
    if server and (data or backend != "sim"):
        raise FedloadError("With --server the clients have the readings, so it takes no --data or --backend.")
    backend, reason = ("server", "") if server else choose_backend(backend)
    folder = RunFolder(out) if out else new_run_folder(experiment)
    folder.require_unused()
    console = make_console()
    if access:
        with keeping_traceback(folder):
            study = study_on_server(loaded, access, console.print)
        ignored += unused_in_a_pilot(loaded, study, written | {"--workers"} if workers else written)
    else:
        loaded = with_imported_data(console, loaded)
        with (
            keeping_traceback(folder),
            console.status("Checking the data"),
            BuildNotice(console.print) as building,
        ):
            building.start()
            study = check_for(backend, loaded)

    testing = list(study.roles.values()).count("test")
    console.print(f"Back end: {backend}" + (f", since {reason}." if reason else "."))
    console.print(
        f"Data: {study.dataset.name}, {len(study.roles) - testing} training and {testing} testing clients."
    )
    for sentence in ignored:
        console.print(sentence)
    options = Options(console.print, workers, access, tuple(ignored), Path(experiment).name)
    with keeping_traceback(folder), progress_bar(console, loaded.training.rounds) as watch:
        run_study(
            study, backend, folder, options if no_report else options._replace(meanwhile=import_report), watch
        )
    print_results(console, folder)
    if not no_report:
        repeat_unprotected(folder, Options(console.print, workers))
        write_and_name_report(console, [folder], folder.path)
