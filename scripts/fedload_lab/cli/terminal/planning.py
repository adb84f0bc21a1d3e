"""`fedload planning`'s two tables."""

import pandas as pd
from rich.console import Console

from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.formatting import format_number
from fedload_lab.cli.terminal.tables import print_table

_GAINS = ["gain against\ncsv", "gain against\ncompressed"]


def print_planning(console: Console, accuracy: pd.DataFrame, projected: pd.DataFrame, unit: str) -> None:
    scale = accuracy["rmse"].astype(float).mean()
    rows = (
        [str(round), format_number(rmse, scale), format_bytes(size), *(f"{gain:,.1%}" for gain in gains)]
        for round, rmse, size, *gains in accuracy.itertuples(index=False)
    )
    header = ["round", f"validation\nRMSE, {unit}", "bytes\nso far", *_GAINS]
    print_table(console, "Had the run ended after each round", header, rows)
    rows = (
        [basis, f"{clients:,}", step, f"{days:,g}", format_bytes(size), *(f"{gain:,.1%}" for gain in gains)]
        for clients, step, days, size, *gains, basis in projected.itertuples(index=False)
    )
    header = ["", "clients", "a reading\nevery", "days of\nhistory", "bytes", *_GAINS]
    print_table(console, "Other deployments", header, rows)
    console.print(
        "\nA projection keeps this run's model, settings and bytes a reading. It says nothing of accuracy."
    )
