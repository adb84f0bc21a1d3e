"""The forecasts that a device makes under a schedule. Each day's is a file in its state folder."""

import csv
import io
from datetime import datetime
from pathlib import Path

from fedload.client.stored_model import Forecast
from fedload.files import write_atomically
from fedload.series.times import format_stamp, parse_timezone

FOLDER = "forecasts"


def write_forecast(storage: Path, forecast: Forecast, model: str) -> None:
    """The file is named after the local day that the forecast starts on."""
    cutoff, count = format_stamp(forecast.issued - forecast.windows.layout.step), len(forecast.times)
    columns = forecast.columns() | {"cutoff": [cutoff] * count, "model": [model] * count}
    rows = (
        [f"{cell:.7g}" if isinstance(cell, float) else cell for cell in row]
        for row in zip(*columns.values(), strict=True)
    )
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([list(columns), *rows])
    file = _file(storage, int(forecast.times[0]), forecast.windows.readings.meter.timezone)
    write_atomically(file, text.getvalue().encode(), mode=0o600)


def read_forecast(storage: Path, start: int, timezone: str) -> dict[int, float]:
    """The forecast of the day that holds `start`, by time. It is empty if the device made none."""
    if not (file := _file(storage, start, timezone)).exists():
        return {}
    rows = csv.DictReader(file.read_text(encoding="utf-8").splitlines())
    return {int(datetime.fromisoformat(row["time"]).timestamp()): float(row["forecast"]) for row in rows}


def _file(storage: Path, time: int, timezone: str) -> Path:
    return storage / FOLDER / f"{datetime.fromtimestamp(time, parse_timezone(timezone)).date()}.csv"
