"""A backtest's errors in each month, in each season, and over the whole time."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fedload.basics import Floats
from fedload.evaluation.differences import Difference, mean_interval, typical_difference
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.series.calendar import is_southern
from fedload.series.times import parse_timezone
from fedload_lab.analysis.feeders import compared
from fedload_lab.runs.folder import RunFolder

FIRST_MODEL = "first_model"  # This method is the first training's model, never retrained.
WHOLE = "all"
_SEASONS = "winter", "spring", "summer", "autumn"
_MIN_POINTS = 24  # A client with fewer points than this in a period is left out of it.


def period_tables(
    files: RunFolder, clients: Sequence[str], result: str, timezone: str
) -> dict[str, pd.DataFrame]:
    """Each table has a row for the homes, and one for any feeders, in each period and for each method."""
    shift = 2 * is_southern(timezone)
    periods: dict[str, Callable[[str], str]] = {
        "months": lambda month: month,
        "seasons": lambda month: _SEASONS[(int(month[5:]) // 3 + shift) % 4],
    }
    homes = pd.concat(_monthly_sums(files.forecasts(client), result, timezone) for client in clients)
    tables = [
        files.feeder_forecasts(each.parent.name) for each in sorted(files.feeders.glob("*/forecasts.csv"))
    ]
    feeders = pd.concat(tables, ignore_index=True) if tables else None
    found = {}
    for name, period_of in periods.items():
        rows = [*_home_rows(homes, homes["month"].map(period_of), result)]
        if feeders is not None:
            rows += _feeder_rows(feeders, _months(feeders, timezone).map(period_of))
        if name == "seasons":
            rows += _home_rows(homes, homes["month"].map(lambda _: WHOLE), result)
            rows += [] if feeders is None else _feeder_rows(feeders, pd.Series(WHOLE, feeders.index))
        found[name] = pd.DataFrame(rows).round(7)
    return found


def _months(forecasts: pd.DataFrame, timezone: str) -> "pd.Series[str]":
    local = forecasts["ds"].dt.tz_convert(parse_timezone(timezone))
    return pd.Series(local.dt.tz_localize(None).to_numpy("datetime64[M]").astype(str), forecasts.index)


def _monthly_sums(forecasts: pd.DataFrame, result: str, timezone: str) -> pd.DataFrame:
    """One client's count of points, squared errors and points within the band, by month."""
    methods = [name for name in (result, FIRST_MODEL, *NAIVE_FORECASTS) if name in forecasts]
    sums = (forecasts[methods].sub(forecasts["y"], axis=0) ** 2).assign(points=1)
    if f"{result}-lo-80" in forecasts:
        sums["in_band"] = forecasts["y"].between(forecasts[f"{result}-lo-80"], forecasts[f"{result}-hi-80"])
    keys = [forecasts["unique_id"].rename("client"), _months(forecasts, timezone).rename("month")]
    return sums.groupby(keys).sum().reset_index()


def _home_rows(sums: pd.DataFrame, periods: "pd.Series[str]", result: str) -> list[dict[str, object]]:
    """The RMSE is the mean over the clients, and its interval treats them as a sample."""
    rows = []
    for period, months in sums.groupby(periods.to_numpy(), sort=False):
        by_client = months.drop(columns="month").groupby("client").sum(min_count=1)
        if (by_client := by_client[by_client["points"] >= _MIN_POINTS]).empty:
            continue
        for method in (name for name in (result, FIRST_MODEL, *NAIVE_FORECASTS) if name in by_client):
            errors = np.sqrt(
                by_client[[result, method]].div(by_client["points"], axis=0).dropna().to_numpy(float)
            )
            usable = errors[(errors > 0).all(axis=1)]
            row = _row(
                "homes",
                str(period),
                method,
                len(errors),
                errors[:, 1:],
                typical_difference(usable[:, :1], usable[:, 1:]),
            )
            if method == result and "in_band" in by_client:
                row["coverage"] = 100 * (by_client["in_band"] / by_client["points"]).mean()
            rows.append(row)
    return rows


def _feeder_rows(forecasts: pd.DataFrame, periods: "pd.Series[str]") -> list[dict[str, object]]:
    """The RMSE is that of all feeders' steps together, and its interval treats the days as a sample."""
    rows = []
    for period, steps in forecasts.groupby(periods, sort=False):
        for method in "feeder", "bottom_up", *NAIVE_FORECASTS:
            if (shared := steps.dropna(subset=method)).empty:
                continue
            by_day = ((shared[method] - shared["y"]) ** 2).groupby(shared["cutoff"].dt.date).mean().to_numpy()
            row = _row(
                "feeders",
                str(period),
                method,
                shared["unique_id"].nunique(),
                by_day[:, None],
                compared(shared, method),
            )
            row |= {name: np.sqrt(np.maximum(row[name], 0)) for name in ("rmse", "rmse_low", "rmse_high")}  # type: ignore[call-overload]
            if method == "feeder":
                row["coverage"] = (
                    100 * shared["y"].between(shared["feeder-lo-80"], shared["feeder-hi-80"]).mean()
                )
            rows.append(row)
    return rows


def _row(
    level: str, period: str, method: str, count: int, samples: Floats, change: Difference
) -> dict[str, object]:
    low, high = mean_interval(samples)
    errors = {"rmse": samples.mean(), "rmse_low": low, "rmse_high": high}
    changes = {f"result_{part}": value for part, value in change._asdict().items()}
    return {"level": level, "period": period, "method": method, "count": count, **errors, **changes}
