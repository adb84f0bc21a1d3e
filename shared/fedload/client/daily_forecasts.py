"""The forecasts that a device makes under a schedule. Each day's is a file in its state folder."""

import csv
import io
import json
from datetime import datetime
from pathlib import Path

from fedload.client.store import ClientStore
from fedload.client.stored_model import Forecast
from fedload.files import write_atomically
from fedload.series.times import format_stamp, parse_timezone

LIVE, REPLAYED = "forecasts", "replayed"  # A replay must not replace the forecasts that were really issued.
_STORED = "forecast"


def write_forecast(folder: Path, forecast: Forecast, model: str) -> None:
    """The file is named after the local day that the forecast starts on."""
    cutoff, count = format_stamp(forecast.issued - forecast.windows.layout.step), len(forecast.times)
    columns = forecast.columns() | {"cutoff": [cutoff] * count, "model": [model] * count}
    rows = (
        [f"{cell:.7g}" if isinstance(cell, float) else cell for cell in row]
        for row in zip(*columns.values(), strict=True)
    )
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([list(columns), *rows])
    zone = parse_timezone(forecast.windows.readings.meter.timezone)
    file = folder / f"{datetime.fromtimestamp(int(forecast.times[0]), zone).date()}.csv"
    write_atomically(file, text.getvalue().encode(), mode=0o600)


def keep_for_feeder(store: ClientStore, forecast: Forecast) -> None:
    pairs = list(zip(forecast.times.tolist(), forecast.values[:, 0].tolist(), strict=True))
    store.once(_STORED, json.dumps(pairs).encode)


def kept_for_feeder(store: ClientStore) -> dict[int, float]:
    """The forecast of this day's job, by time. It is empty if the device made none."""
    return dict(json.loads(store.once(_STORED, lambda: b"[]")))
