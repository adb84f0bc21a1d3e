"""The numbers that a user's rule or trainer logged, by round."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fedload_lab.report.drawing import finished, line_styles, new_axes
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView

MAX_FIGURES = 8


def own_numbers_section(run: RunView) -> Section | None:
    return own_numbers({"": [run]})


def own_numbers(groups: Mapping[str, Sequence[RunView]]) -> Section | None:
    """A shared report leaves these out, since only their author knows what they show."""
    table = pd.DataFrame(
        {"setting": label, "round": each.round, "name": f"{source} {name}", "value": value}
        for label, runs in groups.items()
        for run in runs
        if not run.is_shared
        for each in run.rounds
        for source, numbers in (("rule", each.rule_metrics), ("trainer", each.trainer_metrics))
        for name, value in (numbers or {}).items()
    )
    if table.empty:
        return None
    means = table.groupby(["name", "setting", "round"], sort=False, as_index=False)[["value"]].mean()
    figures = [_figure(name, means[means["name"] == name]) for name in means["name"].unique()[:MAX_FIGURES]]
    last = (
        means.sort_values("round", kind="stable")
        .drop_duplicates(["name", "setting"], keep="last")
        .sort_index()
    )
    last = last if len(groups) > 1 else last.drop(columns="setting")
    latest = Table("own-numbers", "Each number's last value.", last, {"round": str, "value": "{:.4g}".format})
    text = "A trainer's number is the mean over a round's clients. Each run's rounds.jsonl has all values."
    return Section("Your own numbers", [text], [latest, *figures])


def _figure(name: str, means: pd.DataFrame) -> Figure:
    axes = new_axes("round", name, 2.4)
    for (label, rows), (color, style) in zip(
        means.groupby("setting", sort=False), line_styles(), strict=False
    ):
        axes.plot(rows["round"], rows["value"], style, color=color, marker=".", label=label)
    return finished(name.replace(" ", "-"), f"The {name}, by round.", axes, legend_columns=1)
