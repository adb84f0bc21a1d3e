"""Errors that need the forecasts themselves: the error by lead time, and the error of the summed load."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fedload.basics import DAY, Floats, Indices
from fedload.evaluation.differences import difference_over_days
from fedload.evaluation.fleet import federated_result
from fedload.evaluation.metrics import measure, rounded
from fedload.federation.opening import MAX_HORIZON_STEPS
from fedload_lab.runs.folder import RunFolder


def lead_and_feeder_errors(
    folder: RunFolder, roles: Iterable[tuple[str, str]], methods: list[str], step: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Computes both tables from the test forecasts, with one client's in memory at a time."""
    by_lead: dict[str, list[pd.DataFrame]] = {}
    points: Indices = np.empty(0, np.int64)
    # The columns are the number of clients, the summed readings, and each method's summed forecasts.
    sums: Floats = np.empty((0, 2 + len(methods)))
    for client, role in roles:
        forecasts = folder.forecasts(client)
        if forecasts.empty:
            continue
        times, cutoffs = (
            forecasts[name].to_numpy("datetime64[s]").astype(np.int64) for name in ("ds", "cutoff")
        )
        leads, values = (times - cutoffs) // step, forecasts[["y", *methods]].to_numpy(np.float64)
        squares = pd.DataFrame((values[:, 1:] - values[:, :1]) ** 2, columns=methods)
        by_lead.setdefault(role, []).append(squares.groupby(leads).mean() ** 0.5)
        more = np.column_stack([np.ones(len(values)), values])
        points, sums = _add(points, sums, times * (MAX_HORIZON_STEPS + 1) + leads, more)
    lead_tables = (
        pd.concat(tables)
        .groupby(level=0)
        .mean()
        .reset_index(names="lead")
        .melt("lead", None, "method", "rmse")
        .assign(role=role)
        for role, tables in by_lead.items()
    )
    days = points // (MAX_HORIZON_STEPS + 1) // DAY
    return pd.concat(lead_tables)[["role", "method", "lead", "rmse"]], _feeder_table(sums, days, methods)


def _feeder_table(sums: Floats, days: Indices, methods: list[str]) -> pd.DataFrame:
    """Each method's errors on the summed load, and how the federated result compares with that method."""
    by_day = pd.DataFrame((sums[:, 2:] - sums[:, 1:2]) ** 2, columns=methods).groupby(days).sum()
    result, rows = by_day[federated_result(methods)].to_numpy(), []
    for place, method in enumerate(methods, 2):
        difference = difference_over_days(result, by_day[method].to_numpy())
        rows.append(
            {"method": method, "clients": sums[:, 0].mean()}
            | rounded(measure(sums[:, 1], sums[:, place]))
            | {f"result_{part}": round(value, 7) for part, value in difference._asdict().items()}
        )
    return pd.DataFrame(rows)


def _add(points: Indices, sums: Floats, more_points: Indices, more: Floats) -> tuple[Indices, Floats]:
    united = np.union1d(points, more_points)
    total = np.zeros((len(united), sums.shape[1]))
    total[np.searchsorted(united, points)] = sums
    total[np.searchsorted(united, more_points)] += more
    return united, total
