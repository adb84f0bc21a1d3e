from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


def forecast(
    run: Annotated[Path, Argument(help="A complete run's folder.")],
    client: Annotated[str, Option(help="The client to forecast for.")],
    readings: Annotated[Path, Option(help="Its latest readings: a readings.csv, or any file that imports.")],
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
) -> None:
    """Print a client's next forecast as CSV.

    \b
    Example: fedload forecast runs/first --client house-01 --readings data/fontana/house-01/readings.csv
    """
    from fedload_lab.cli.terminal import without_native_notices
    from fedload_lab.importing.options import ImportOptions
    from fedload_lab.runs.folder import RunFolder
    from fedload_lab.runs.forecasting import next_forecast

    options = ImportOptions(unit=unit, timezone=timezone, dates=dates, stamps=stamps, cumulative=cumulative)
    with without_native_notices() as warn:
        table = next_forecast(RunFolder.open(run), client, readings, options, warn)
    print(table.to_csv(index=False, float_format="%.7g"), end="")
