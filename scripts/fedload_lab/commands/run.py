from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_PRESET = "paper"


def run(
    experiment: Annotated[str, Argument(help="A preset, or a TOML file.")] = DEFAULT_PRESET,
    data: Annotated[
        str | None, Option(help="A data set, or a file to import. The default is the bundled homes.")
    ] = None,
    scenario: Annotated[int | None, Option(help="1 to 4: the paper's clients and epochs a round.")] = None,
    backend: Annotated[
        str, Option(help="sim, process, docker, or auto for docker where it answers, else process.")
    ] = "sim",
    seed: Annotated[int | None, Option(help="The same seed gives the same model.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=1024, help="Processes for sim. The default is one a core.")
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder. The default is a new one in runs/.")] = None,
) -> None:
    """Run an experiment and print its tables.

    Example: fedload run paper --scenario 3 --set training.rounds=10
    """
    from fedload.experiment.loading import load_experiment, parse_override
    from fedload_lab.backends import choose_backend
    from fedload_lab.backends.base import Options
    from fedload_lab.run_folder import RunFolder
    from fedload_lab.runner import run_study
    from fedload_lab.study import Study
    from fedload_lab.terminal import make_console
    from fedload_lab.terminal.imports import with_imported_data
    from fedload_lab.terminal.progress import progress_bar
    from fedload_lab.terminal.tables import print_results

    overrides = dict(map(parse_override, settings or []))
    overrides |= {key: value for key, value in (("data.path", data), ("seed", seed)) if value is not None}
    loaded = load_experiment(experiment, scenario, overrides)
    backend, reason = choose_backend(backend)
    folder = RunFolder(out or _new_folder(Path(experiment).stem))
    folder.require_unused()
    console = make_console()
    study = Study.check(with_imported_data(console, loaded))
    testing = list(study.roles.values()).count("test")
    console.print(f"Back end: {backend}" + (f", since {reason}." if reason else "."))
    console.print(
        f"Data: {study.dataset.name}, {len(study.roles) - testing} training and {testing} testing clients."
    )
    with progress_bar(console, loaded.training.rounds) as watch:
        run_study(study, backend, folder, Options(console.print, workers), watch)
    print_results(console, folder)


def _new_folder(name: str) -> Path:
    stem = f"runs/{name}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in paths if not path.exists())
