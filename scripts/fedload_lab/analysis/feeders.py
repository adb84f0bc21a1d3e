"""The errors of feeders' forecasts, as tables and as sentences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedload.errors import name_some
from fedload.evaluation.differences import Difference, difference_over_days
from fedload.evaluation.metrics import measure, measure_band, rounded
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.feeders.forecast import FeederForecast
from fedload.feeders.load import FeederLoad
from fedload.feeders.scoring import actual_load
from fedload.series.times import format_stamp, format_stamps

BAND_COLUMNS = ["feeder-lo-80", "feeder-hi-80"]
METRICS_TABLE = "feeder-metrics"


def forecast_rows(forecasts: Sequence[FeederForecast], load: FeederLoad) -> pd.DataFrame:
    """The forecasts at the steps that have a summed load, in the layout of a client's forecasts.csv."""
    days = [
        pd.DataFrame(
            {
                "unique_id": each.feeder,
                "ds": format_stamps(np.array(each.times)),
                "cutoff": format_stamp(each.cutoff),
            }
            | {"y": actual_load(each, load)}
            | {name: np.array(values, float) for name, values in each.values.items()}
        )
        for each in forecasts
    ]
    return pd.concat(days, ignore_index=True).dropna(subset="y")


def peak_rows(forecasts: Sequence[FeederForecast], load: FeederLoad) -> pd.DataFrame:
    rows = (
        (
            each.day,
            np.fmax.reduce(np.abs(actual_load(each, load))),
            each.peak,
            each.rating,
            each.chance_above_rating,
        )
        for each in forecasts
    )
    return pd.DataFrame(rows, columns=["day", "peak", "expected_peak", "rating", "chance_above_rating"])


def score_feeder(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, on the steps that it covers."""
    scores = []
    for method in ["feeder", "bottom_up", *NAIVE_FORECASTS]:
        if (shared := rows.dropna(subset=method)).empty:
            continue
        actual = shared["y"].to_numpy()
        metrics = measure(actual, shared[method].to_numpy())
        if method == "feeder":
            metrics |= measure_band(actual, *shared[BAND_COLUMNS].to_numpy().T)
        change = {
            f"feeder_{part}": round(value, 7) for part, value in compared(shared, method)._asdict().items()
        }
        scores.append({"feeder": rows["unique_id"].iloc[0], "method": method} | rounded(metrics) | change)
    return pd.DataFrame(scores)


def compared(rows: pd.DataFrame, method: str) -> Difference:
    """How the RMSE of `feeder` differs from a method's. The feeders of one day count as one sample."""
    if method == "feeder":
        return Difference(0.0, 0.0, 0.0)
    squares = rows[["feeder", method]].sub(rows["y"], axis=0) ** 2
    by_day = squares.groupby(rows["cutoff"].astype(str).str[:10]).sum()
    return difference_over_days(by_day["feeder"].to_numpy(), by_day[method].to_numpy())


def feeder_overview(metrics: pd.DataFrame) -> pd.DataFrame:
    """A row for each feeder, with the main methods' RMSE."""
    rmse = metrics.pivot(index="feeder", columns="method", values="rmse").rename_axis(columns=None)
    by_method = {name: rows.set_index("feeder") for name, rows in metrics.groupby("method")}
    shown = rmse[[name for name in ("feeder", "bottom_up", "week_mean") if name in rmse]]
    overview = shown.add_prefix("RMSE of ").assign(
        **{
            "against week_mean": by_method["week_mean"]["feeder_change"],
            "in band": by_method["feeder"]["coverage"] / 100,
        }
    )
    return overview.reset_index()


def best_naive(metrics: pd.DataFrame) -> str:
    """The naive forecast that the feeders' own forecasts gain least on."""
    changes = metrics.groupby("method")["feeder_change"].mean()
    return max(NAIVE_FORECASTS, key=lambda name: changes[name])


def feeder_sentences(metrics: pd.DataFrame) -> list[str]:
    by_method = {str(name): rows for name, rows in metrics.groupby("method")}
    sentences, count = [], len(by_method["feeder"])
    for method, title in (
        (best_naive(metrics), "the best naive forecast"),
        ("bottom_up", "the sum of the homes' own forecasts"),
    ):
        if (rows := by_method.get(method)) is None:
            continue
        rival = f"{title} ({method})"
        if count == 1:
            difference = Difference.from_row(rows.iloc[0], "feeder")
            sentences.append(difference.sentence("The feeder's forecast", rival))
            continue
        change, wins, losses = (
            rows["feeder_change"].mean(),
            (rows["feeder_high"] < 0).sum(),
            rows[rows["feeder_low"] > 0],
        )
        sentences.append(
            f"Over {count:,} feeders, the forecast's RMSE is on average {abs(change):.1%} "
            f"{'below' if change < 0 else 'above'} that of {rival}. "
            f"By the 95% intervals it is better for {wins:,}, "
            f"and worse for {name_some(list(losses['feeder'])) or 'none'}."
        )
    coverage = by_method["feeder"]["coverage"].mean()
    return [*sentences, f"The 80% band holds {coverage:.1f}% of the summed load."]
