"""A new meter's error against the days since it was connected."""

from fedload_lab.report.drawing import finished, line_styles, new_axes
from fedload_lab.report.parts import Section
from fedload_lab.report.run_view import RunView


def cold_start_section(run: RunView) -> Section | None:
    if not (run.folder.path / "days.csv").exists():
        return None
    errors = run.folder.table("days").pivot(index="day", columns="method", values="rmse")
    rivals = [name for name in ("local", "pretrained", "week_mean", "last_value") if name in errors]
    axes = new_axes("days since connection", f"test RMSE, {run.unit}")
    for method, (color, style) in zip([run.result, *rivals], line_styles(), strict=False):
        axes.plot(errors.index, errors[method], style, color=color, marker="o", markersize=3, label=method)
    text = (
        "The testing clients are new meters here, and their history grows as the test period passes. "
        "A client that trains alone does so again whenever its history has doubled."
    )
    caption = "The mean over the testing clients. Compare methods on one day, since the load changes too."
    return Section("A new meter", [text], [finished("cold-start", caption, axes)])
