"""The validation error by round."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fedload_lab.report.drawing import finished, line_styles, new_axes, use_log_scale
from fedload_lab.report.parts import Figure, Section
from fedload_lab.report.run_view import RunView


def convergence_section(run: RunView) -> Section | None:
    if all(round.rmse is None for round in run.rounds):
        return None
    return Section("Error by round", [], [error_by_round({"": [run]})])


def error_by_round(groups: Mapping[str, Sequence[RunView]]) -> Figure:
    first = next(iter(groups.values()))[0]
    axes = new_axes("round", f"validation RMSE, {first.unit}", 3.2 + 0.22 * len(groups))
    for (label, runs), (color, style) in zip(groups.items(), line_styles(), strict=False):
        errors = pd.DataFrame([{each.round: each.rmse for each in run.rounds} for run in runs], dtype=float)
        marker = "o" if errors.shape[1] <= 30 else ""
        axes.plot(errors.columns, errors.mean(), style, color=color, marker=marker, markersize=4, label=label)
        axes.fill_between(errors.columns, errors.min(), errors.max(), color=color, alpha=0.15, linewidth=0)
    if 0 < 20 * axes.dataLim.ymin < axes.dataLim.ymax:
        use_log_scale(axes)
    caption = "The shared model's error, over the testing clients or, if they are too few, all clients."
    if any(len(runs) > 1 for runs in groups.values()):
        caption += " A line is the mean over seeds, in a band from the lowest to the highest."
    return finished("error-by-round", caption, axes, legend_columns=1)
