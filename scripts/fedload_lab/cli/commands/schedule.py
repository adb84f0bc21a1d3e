from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import (
    Authority,
    OperatorToken,
    Retrain,
    Seed,
    Settings,
    overrides_from,
    server_access,
)

if TYPE_CHECKING:
    from fedload_lab.backends.operator import Operator


def schedule(
    experiment: Annotated[
        str | None,
        Argument(help="A TOML file, or a preset such as feeder. Without it, the schedules are listed."),
    ] = None,
    retrain: Retrain = "7d",
    start: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], help="Replay the clients' history from this day on.")
    ] = None,
    is_listing: Annotated[
        bool, Option("--list", help="Show the schedules, and the latest one's last days.")
    ] = False,
    forecasts: Annotated[
        bool, Option("--forecasts", help="Print the feeders' latest forecasts as CSV.")
    ] = False,
    restore: Annotated[
        str | None, Option(metavar="ID", help="Go back to this schedule's model before.")
    ] = None,
    end: Annotated[str | None, Option(metavar="ID", help="End this schedule.")] = None,
    seed: Seed = None,
    settings: Settings = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="A pilot's server. The default is the Compose testbed.")
    ] = None,
    token: OperatorToken = None,
    ca: Authority = None,
) -> None:
    """Have a server forecast each day, and retrain every so often.

    \b
    Example: fedload schedule feeder --server https://mec.example.org:8000 --retrain 7d
    """
    from contextlib import closing

    from fedload.errors import FedloadError
    from fedload.experiment.loading import load_experiment, written_keys
    from fedload.experiment.unused import unused_in_a_schedule
    from fedload_lab.backends.registry import standing_server
    from fedload_lab.backends.scheduling import request_for
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.schedules import describe_schedule

    if sum(map(bool, (experiment, is_listing, forecasts, restore, end))) > 1:
        raise FedloadError("Give one of an experiment, --list, --forecasts, --restore and --end.")
    if (start or settings or seed is not None) and not experiment:
        raise FedloadError("Name the experiment to schedule, such as feeder or gate-closure.")
    overrides, console = overrides_from(settings, None, seed), make_console()
    loaded = load_experiment(experiment, None, overrides) if experiment else None
    operator = standing_server("docker", server_access(server, token, ca))
    assert operator
    with closing(operator):
        if experiment and loaded:
            for sentence in unused_in_a_schedule(written_keys(experiment, overrides), loaded):
                console.print(sentence)
            request = request_for(operator, loaded, retrain, start.date() if start else None, console.print)
            console.print(describe_schedule(operator.create_schedule(request)))
            console.print(
                "The server trains the first model now. `fedload schedule --list` shows how it goes."
            )
        elif restore:
            console.print(
                f"From the next forecast on, the model in use is {operator.restore_model(restore).in_use}."
            )
        elif end:
            console.print(describe_schedule(operator.end_schedule(end)))
        else:
            _print_forecasts(operator) if forecasts else _print_schedules(operator)


def _print_schedules(operator: "Operator") -> None:
    from fedload_lab.cli.terminal import make_console
    from fedload_lab.cli.terminal.schedules import describe_schedule, print_schedule

    console = make_console()
    if not (schedules := operator.schedules()):
        console.print("The server has no schedule.")
        return
    for each in schedules[:-1]:
        console.print(describe_schedule(each))
    print_schedule(console, latest := schedules[-1], operator.days(latest.id), operator.feeders(latest.id))


def _print_forecasts(operator: "Operator") -> None:
    import sys

    from fedload.errors import FedloadError
    from fedload_lab.cli.terminal.schedules import describe_feeder
    from fedload_lab.forecasting.table import as_csv, feeder_table

    statuses = operator.feeders(schedules[-1].id) if (schedules := operator.schedules()) else ()
    for status in statuses:
        print(describe_feeder(status), file=sys.stderr)
    if not (forecasts := [status.forecast for status in statuses if status.forecast]):
        raise FedloadError(
            "No feeder has a forecast." + " That needs a schedule of the preset feeder." * (not statuses)
        )
    print(as_csv(feeder_table(forecasts)), end="")
