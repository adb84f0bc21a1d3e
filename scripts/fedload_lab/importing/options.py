"""What the user can tell the importer. docs/data.md describes each option."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from fedload.basics import DAY
from fedload.errors import FedloadError
from fedload.series.calendar import holiday_calendar
from fedload.series.times import parse_duration, parse_timezone
from fedload_lab.importing.units import UNITS

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ImportOptions:
    unit: str | None = None
    timezone: str | None = None
    country: str | None = None
    clock: str | None = None
    step: str | None = None
    stamps: Literal["start", "end"] | None = None
    dates: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str, ...] = ()
    cumulative: bool | None = None
    solar: bool = False
    time_columns: tuple[str, ...] = ()
    id_column: str | None = None
    value_columns: tuple[str, ...] = ()
    export_columns: tuple[str, ...] = ()
    import_rows: tuple[str, ...] = ()
    export_rows: tuple[str, ...] = ()
    wide: bool = False
    id_from_path: str | None = None
    weather: Path | None = None
    weather_clock: str | None = None
    known_ahead: tuple[str, ...] = ()
    clients: tuple[str, ...] = ()
    sample: int | None = None
    feeders: Path | None = None
    feeder_column: str | None = None
    # Whether to keep rows past the last reading, which may hold inputs known in advance.
    keep_future: bool = False

    def __post_init__(self) -> None:
        if self.unit and self.unit.lower() not in UNITS:
            raise FedloadError(f"--unit must be W, kW, MW, Wh, kWh or MWh, not {self.unit!r}.")
        if self.wide and self.value_columns:
            raise FedloadError("--wide makes each column a client, so it takes no --value-column.")
        if self.feeders and self.feeder_column:
            raise FedloadError("Give either --feeders or --feeder-column.")
        if self.weather_clock and not self.weather:
            raise FedloadError("--weather-clock needs --weather.")
        if self.export_columns and not self.value_columns:
            raise FedloadError("--export-column needs --value-column, to be subtracted from.")
        try:
            for zone in filter(None, (self.timezone, self.clock, self.weather_clock)):
                parse_timezone(zone)
            if self.country:
                holiday_calendar(self.country, range(0))
            if self.step and DAY % parse_duration(self.step):
                raise ValueError(f"--step must divide a day, which {self.step} does not")
            if self.id_from_path and not re.compile(self.id_from_path).groups:
                raise ValueError("--id-from-path needs a group in parentheses, which holds the id")
        except (ValueError, re.error) as error:
            raise FedloadError(f"{error}.") from None
