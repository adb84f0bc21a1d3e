"""A week of readings and forecasts, for a training and a testing client."""

import pandas as pd

from fedload.series.times import parse_timezone
from fedload_lab.report.drawing import BLACK, BLUE, ORANGE, finished, new_axes
from fedload_lab.report.parts import Figure, Section
from fedload_lab.report.run_view import RunView


def week_section(run: RunView) -> Section | None:
    if run.is_shared or not run.folder.clients.exists():
        return None
    ranked = run.metrics[run.metrics["method"] == run.result].sort_values(
        ["role", "rmse"], ascending=[False, True]
    )
    typical = {
        str(role): part["client"].iloc[len(part) // 2] for role, part in ranked.groupby("role", sort=False)
    }
    text = "The first week of the test period, for the client of each role whose error is the median."
    return Section(
        "A week", [text], [_week(run, client, role) for role, client in typical.items()], shows_readings=True
    )


def _week(run: RunView, client: str, role: str) -> Figure:
    latest = run.folder.forecasts(client).drop_duplicates("ds", keep="last").set_index("ds")
    timezone = run.folder.feeding(client).meter.timezone
    step = pd.Timedelta(seconds=run.folder.plan().recipe.layout.step)
    # Missing steps become NaN, so that a gap or a night breaks the lines.
    week = latest.reindex(pd.date_range(latest.index[0], latest.index[0] + pd.Timedelta(days=7), freq=step))
    week = week.tz_convert(parse_timezone(timezone)).tz_localize(None)
    axes = new_axes(f"day, {timezone}", f"power, {run.unit}", 3.0)
    axes.plot(week.index, week["y"], color=BLACK, linewidth=1, label="actual")
    axes.plot(week.index, week["global"], "--", color=ORANGE, linewidth=1.3, label="global", zorder=3)
    if run.result != "global":
        axes.plot(week.index, week[run.result], color=BLUE, linewidth=1.3, label=run.result)
    if (low := f"{run.result}-lo-80") in week:
        high, label = f"{run.result}-hi-80", f"80% band of {run.result}"
        axes.fill_between(week.index, week[low], week[high], color=BLUE, alpha=0.18, linewidth=0, label=label)
    days = pd.date_range(week.index[0].ceil("D"), week.index[-1])
    axes.set_xticks(days, days.strftime("%a %d %b"))
    axes.margins(x=0)
    return finished(
        f"week-{role}ing",
        f"{client}, a {role}ing client. Of overlapping forecasts, the latest is shown.",
        axes,
    )
