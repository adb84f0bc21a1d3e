"""The validation error by round."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import pandas as pd

from fedload_lab.analysis.caveats import describe_stop
from fedload_lab.report.drawing import finished, line_styles, new_axes, use_log_scale
from fedload_lab.report.parts import Figure, Section
from fedload_lab.report.run_view import RunView


def convergence_section(run: RunView) -> Section | None:
    if all(round.rmse is None for round in run.rounds):
        return None
    return Section("Error by round", describe_stop(run.summary), [*error_figures({"": [run]})])


def error_figures(groups: Mapping[str, Sequence[RunView]]) -> list[Figure]:
    """Time is drawn too if it says more than rounds do: with asynchronous rounds, or with slow links."""
    experiments = [runs[0].folder.experiment() for runs in groups.values()]
    is_timed = any(
        each.training.mode == "async" or each.links.profiles or each.links.by_client or each.faults.slow
        for each in experiments
    )
    return [error_by_round(groups), *([error_by_time(groups)] if is_timed else [])]


def error_by_time(groups: Mapping[str, Sequence[RunView]]) -> Figure:
    views = [run for runs in groups.values() for run in runs]
    is_simulated = all(each.time is not None for run in views for each in run.rounds)
    clock = "simulated seconds" if is_simulated else "seconds"
    axes = new_axes(clock, f"validation RMSE, {views[0].unit}", 3.2 + 0.22 * len(groups))
    for (label, runs), (color, style) in zip(groups.items(), line_styles(), strict=False):
        for run in runs:
            times = (
                [each.time for each in run.rounds]
                if is_simulated
                else accumulate(each.seconds for each in run.rounds)
            )
            errors = pd.Series([each.rmse for each in run.rounds], list(times), dtype=float).dropna()
            axes.plot(errors, style, color=color, marker=".", label=label if run is runs[0] else "")
    caption = "The shared model's error against the time at which it was made. Each line is one run."
    if is_simulated:
        caption += " Time comes from the links, and from links.samples_per_second for computing."
    return finished("error-by-time", caption, axes, legend_columns=1)


def error_by_round(groups: Mapping[str, Sequence[RunView]]) -> Figure:
    first = next(iter(groups.values()))[0]
    axes = new_axes("round", f"validation RMSE, {first.unit}", 3.2 + 0.22 * len(groups))
    for (label, runs), (color, style) in zip(groups.items(), line_styles(), strict=False):
        errors = pd.DataFrame([{each.round: each.rmse for each in run.rounds} for run in runs], dtype=float)
        errors = errors.dropna(axis=1, how="all")
        marker = "o" if errors.shape[1] <= 30 else ""
        axes.plot(errors.columns, errors.mean(), style, color=color, marker=marker, markersize=4, label=label)
        axes.fill_between(errors.columns, errors.min(), errors.max(), color=color, alpha=0.15, linewidth=0)
    if 0 < 20 * axes.dataLim.ymin < axes.dataLim.ymax:
        use_log_scale(axes)
    caption = "The shared model's error, over the testing clients or, if they are too few, all clients."
    if any(len(runs) > 1 for runs in groups.values()):
        caption += " A line is the mean over seeds, in a band from the lowest to the highest."
    return finished("error-by-round", caption, axes, legend_columns=1)
