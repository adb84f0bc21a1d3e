"""What a user asks to have forecast."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from fedload.client.stored_model import Forecast, StoredModel
from fedload.errors import FedloadError
from fedload.series.readings import Readings
from fedload_lab.importing.options import ImportOptions

Warn: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    client: str | None = None
    readings: Path | None = None  # a file, or a client's folder
    data: Path | None = None  # a data set
    options: ImportOptions = ImportOptions()  # noqa: RUF009 - it is frozen
    workers: int | None = None
    feeders: bool = False  # whether to forecast the feeders' summed loads, and not the clients'

    def __post_init__(self) -> None:
        if self.readings and self.data:
            raise FedloadError("Give either --readings or --data.")
        if self.feeders and (self.client or self.readings or self.options != ImportOptions()):
            raise FedloadError("--feeders works on a data set, and takes no other option but --data.")


def checked_forecast(
    model: StoredModel,
    readings: Readings,
    is_unit_assumed: bool,
    request: Request,
    warn: Warn,
    at: int | None = None,
) -> Forecast:
    """Stops if a file's unit seems wrong, unless the user has stated it."""
    forecast = model.forecast(readings, at)
    if doubt := model.unit_doubt(forecast, is_unit_assumed):
        if request.readings and not request.options.unit:
            advice = f"Give their unit with --unit, even if it is {readings.meter.unit}."
            raise FedloadError(f"{request.readings}: {doubt} {advice}")
        warn(f"{request.readings}: {doubt}" if request.readings else doubt[0].upper() + doubt[1:])
    elif is_unit_assumed and not model.feeding:
        warn(f"{request.readings} states no unit, so it is taken to be in {readings.meter.unit}.")
    for warning in model.warnings(forecast, readings):
        warn(warning)
    return forecast
