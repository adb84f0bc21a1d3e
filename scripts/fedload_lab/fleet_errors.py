"""Errors that take more than one row of a client's metrics: by lead time, and of the summed load."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fedload.evaluation.metrics import measure, rounded
from fedload_lab.run_folder import RunFolder


def lead_and_feeder_errors(
    folder: RunFolder, roles: Iterable[tuple[str, str]], methods: list[str], step: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From the clients' test forecasts, of which one at a time is in memory."""
    by_lead, total = [], None
    for client, role in roles:
        forecasts = folder.forecasts(client)
        if forecasts.empty:
            continue
        lead = (forecasts["ds"] - forecasts["cutoff"]).dt.total_seconds().astype(int) // step
        squares = forecasts[methods].sub(forecasts["y"], axis=0) ** 2
        rmse = squares.groupby(lead.rename("lead")).mean() ** 0.5
        by_lead.append(
            rmse.reset_index().melt("lead", var_name="method", value_name="rmse").assign(role=role)
        )
        points = forecasts.set_index(["ds", "cutoff"])[["y", *methods]].assign(clients=1)
        total = points if total is None else total.add(points, fill_value=0)
    assert total is not None  # a run with no test point fails
    leads = pd.concat(by_lead).groupby(["role", "method", "lead"], sort=False)["rmse"].mean().reset_index()
    feeder = pd.DataFrame(
        {"method": method, "clients": total["clients"].mean()}
        | rounded(measure(total["y"].to_numpy(np.float64), total[method].to_numpy(np.float64)))
        for method in methods
    )
    return leads, feeder
