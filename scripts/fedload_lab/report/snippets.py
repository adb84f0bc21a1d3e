"""A table and a figure as a piece of HTML, for a notebook to show."""

import base64
from collections.abc import Sequence
from html import escape

import pandas as pd

from fedload_lab.analysis.formatting import format_number
from fedload_lab.report.drawing import figure_style
from fedload_lab.report.parts import Table
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.convergence import error_figures
from fedload_lab.report.seeds_table import seeds_table
from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.comparison import Comparison
from fedload_lab.sweeps.grid import Cell


def run_snippet(run: RunFolder) -> str:
    figures = _figures({"": [RunView(run, False)]})
    if not (summary := run.complete_summary()).has_client_scores:
        return figures
    means = run.table("metrics").pivot_table("rmse", "method", "role", sort=False)
    means = means.rename(columns=lambda role: f"{role}ing clients").rename_axis(columns=None)
    scale = float(means.to_numpy().mean())
    formats = dict.fromkeys(means.columns, lambda value: format_number(value, scale))
    return (
        _table(Table("methods", f"Mean test RMSE in {summary.unit}.", means.reset_index(), formats)) + figures
    )


def sweep_snippet(cells: Sequence[Cell], runs: Sequence[RunFolder], comparison: Comparison) -> str:
    groups: dict[str, list[RunView]] = {}
    for cell, run in zip(cells, runs, strict=True):
        groups.setdefault(cell.setting, []).append(RunView(run, False))
    return _table(seeds_table(comparison)) + _figures(groups)


def _table(table: Table) -> str:
    html = pd.DataFrame(table.rows, columns=table.values.columns).to_html(index=False, border=0)
    return f"<p>{escape(table.caption)}</p>{html}"


def _figures(groups: dict[str, list[RunView]]) -> str:
    if all(each.rmse is None for runs in groups.values() for each in runs[0].rounds):
        return ""
    with figure_style():
        return "".join(
            f'<img alt="{escape(each.caption)}" '
            f'src="data:image/svg+xml;base64,{base64.b64encode(each.svg).decode()}">'
            for each in error_figures(groups)
        )
