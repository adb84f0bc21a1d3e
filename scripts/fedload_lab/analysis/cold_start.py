"""A new meter's error against the days since it was connected."""

import pandas as pd

from fedload.basics import DAY
from fedload_lab.runs.folder import RunFolder


def errors_by_day(folder: RunFolder, clients: list[str], methods: list[str], connected: int) -> pd.DataFrame:
    """The mean of the clients' RMSE on each day. Day 1 is the first 24 hours after `connected`."""
    tables = []
    for client in clients:
        forecasts = folder.forecasts(client)
        days = (forecasts["ds"].to_numpy("datetime64[s]").astype("int64") - connected) // DAY + 1
        tables.append(forecasts[methods].sub(forecasts["y"], axis=0).pow(2).groupby(days).mean() ** 0.5)
    by_day = pd.concat(tables).groupby(level=0)
    table = by_day.mean().assign(clients=by_day.size()).reset_index(names="day")
    return table.melt(["day", "clients"], methods, "method", "rmse")[["method", "day", "clients", "rmse"]]
