"""The table that a paper wants: a row for each setting, and each method's mean and spread over seeds."""

import pandas as pd

from fedload_lab.analysis.formatting import format_number
from fedload_lab.report.parts import Table
from fedload_lab.sweeps.comparison import Comparison


def seeds_table(comparison: Comparison) -> Table:
    table = comparison.table
    scale = table["test"].median()
    cells = [
        format_number(mean, scale) + ("" if pd.isna(spread) else f" ± {format_number(spread, scale)}")
        for mean, spread in zip(table["test"], table["spread"], strict=True)
    ]
    wide = table.assign(cell=cells).pivot(index="setting", columns="method", values="cell")
    wide = wide.reindex(index=table["setting"].unique(), columns=table["method"].unique()).reset_index()
    caption = f"Mean test {comparison.measure}, and its standard deviation over seeds."
    return Table("seeds", caption, wide.rename_axis(columns=None), dict.fromkeys(table["method"], str))
