from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fedload_lab.cli.commands.arguments import Workers, require_full_install


def forecast(
    run: Annotated[Path, Argument(help="A complete run's folder, or a device's state folder.")],
    client: Annotated[
        str | None, Option(help="Forecast only for this client. It may be a new meter.")
    ] = None,
    readings: Annotated[
        Path | None, Option(help="The latest readings: a client's folder, or any file that imports.")
    ] = None,
    data: Annotated[Path | None, Option(help="The data set to forecast. The default is the run's.")] = None,
    weather: Annotated[
        Path | None, Option(help="A weather table to join, such as tomorrow's forecast.")
    ] = None,
    weather_clock: Annotated[
        str | None, Option(help="The zone of the weather's stamps, if not the local one.")
    ] = None,
    feeders: Annotated[bool, Option("--feeders", help="Forecast each feeder's summed load.")] = False,
    unit: Annotated[str | None, Option(help="The readings' unit, where the file does not say.")] = None,
    timezone: Annotated[
        str | None, Option(help="The zone of stamps with no offset. The default is the client's.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of dates such as 01/02/24.")
    ] = None,
    stamps: Annotated[
        Literal["start", "end"] | None, Option(help="Which end of its interval a stamp marks.")
    ] = None,
    cumulative: Annotated[bool | None, Option(help="Whether values are a meter's running total.")] = None,
    workers: Workers = None,
) -> None:
    """Print the next forecast as CSV, for the whole fleet or for one client.

    \b
    Example: fedload forecast runs/first > tomorrow.csv
    """
    from fedload_lab.cli.terminal import without_native_notices
    from fedload_lab.forecasting.device import forecast_on_device, is_state_folder
    from fedload_lab.forecasting.request import Request
    from fedload_lab.forecasting.table import as_csv
    from fedload_lab.importing.options import ImportOptions

    options = ImportOptions(
        unit=unit,
        timezone=timezone,
        dates=dates,
        stamps=stamps,
        cumulative=cumulative,
        weather=weather,
        weather_clock=weather_clock,
    )
    request = Request(client, readings, data, options, workers, feeders)
    if not is_state_folder(run):
        require_full_install()
    with without_native_notices() as warn:
        if is_state_folder(run):
            table = forecast_on_device(run, request, warn)
        else:
            from fedload_lab.forecasting.fleet import forecast_from_run
            from fedload_lab.runs.folder import RunFolder

            table = forecast_from_run(RunFolder.open(run), request, warn)
    print(as_csv(table), end="")
