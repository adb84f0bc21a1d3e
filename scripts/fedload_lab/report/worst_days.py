"""Each client's worst days, packed for the page's script to draw."""

import gzip
import json
import math
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from fedload.basics import HOUR, Floats, Indices
from fedload.series.times import parse_timezone
from fedload_lab.report.run_view import RunView

DAYS = 3
MAX_CLIENTS = 2000  # This keeps the page small. The worst clients come first.
_LEVELS = 1000  # A client's values are sent as whole thousandths of its largest one.


def pack_worst_days(run: RunView, best_naive: Mapping[str, str | None]) -> bytes:
    """`best_naive` lists the clients, the worst first, each with its best naive forecast."""
    step = run.folder.plan().recipe.layout.step
    clients = [(id, _describe(run, id, naive, step)) for id, naive in list(best_naive.items())[:MAX_CLIENTS]]
    content = {"unit": run.unit, "result": run.result, "clients": clients}
    return gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)


def _describe(run: RunView, client: str, naive: str | None, step: int) -> dict[str, Any]:
    table, timezone = run.folder.forecasts(client), run.folder.feeding(client).meter.timezone
    zone, times = parse_timezone(timezone), table["ds"].to_numpy("datetime64[s]").astype(np.int64)
    days = _local_days(times, zone)
    places, counts = days - days.min(), np.bincount(days - days.min())
    sources = {
        "reading": "y",
        "forecast": run.result,
        "low": f"{run.result}-lo-80",
        "high": f"{run.result}-hi-80",
        "rival": naive,
    }
    series = {
        name: table[column].to_numpy(float) for name, column in sources.items() if column and column in table
    }
    squares = {
        name: np.bincount(places, (series[name] - series["reading"]) ** 2)
        for name in ("forecast", "rival")
        if name in series
    }
    errors = {name: np.sqrt(sums / np.where(counts, counts, np.nan)) for name, sums in squares.items()}
    # Ranking by the sum keeps a day with only a few scored steps from coming first.
    worst = [int(place) for place in np.argsort(-squares["forecast"], kind="stable")[:DAYS] if counts[place]]
    scale = (
        max(float(np.abs(values[np.isin(places, worst)]).max()) for values in series.values()) / _LEVELS or 1
    )

    def day(place: int) -> dict[str, Any]:
        rows = np.flatnonzero(places == place)
        around = times[rows[0]] + step * np.arange(-25 * HOUR // step, 25 * HOUR // step)
        grid = around[_local_days(around, zone) == days[rows[0]]]
        quarters = dict.fromkeys(len(grid) * part // 4 for part in range(4))
        ticks = [(at, f"{datetime.fromtimestamp(int(grid[at]), zone):%H:%M}") for at in quarters]
        curves = np.full((len(series), len(grid)), np.nan)
        # The rows are in the order of their issue, so the latest of overlapping forecasts stays.
        curves[:, (times[rows] - grid[0]) // step] = [values[rows] for values in series.values()]
        return {"place": place, "ticks": ticks, "rmse": float(errors["forecast"][place])} | {
            name: _whole(curve, scale) for name, curve in zip(series, curves, strict=True)
        }

    return {
        "timezone": timezone,
        "naive": naive,
        "scale": scale,
        "first_day": str(np.datetime64(int(days.min()), "D")),
        "errors": _whole(errors["forecast"], scale),
        "naive_errors": _whole(errors["rival"], scale) if naive else None,
        "days": [day(place) for place in worst],
    }


def _local_days(times: Indices, zone: tzinfo) -> Indices:
    local = pd.DatetimeIndex(times.astype("datetime64[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return local.to_numpy("datetime64[D]").astype(np.int64)


def _whole(values: Floats, scale: float) -> list[float | None]:
    return [None if math.isnan(value) else round(value) for value in (values / scale).tolist()]
