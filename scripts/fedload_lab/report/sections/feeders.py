"""Each feeder's summed load: the forecast's errors, and how it compares."""

import pandas as pd

from fedload.evaluation.differences import Difference
from fedload_lab.analysis.feeders import METRICS_TABLE, best_naive, feeder_overview, feeder_sentences
from fedload_lab.report.parts import Format, Section, Table, Tile, percent
from fedload_lab.report.run_view import RunView
from fedload_lab.runs.folder import RunFolder


def feeders_section(run: RunView) -> Section | None:
    if (metrics := feeder_metrics(run.folder, is_shared=run.is_shared)) is None:
        return None
    return Section("Feeders", feeder_sentences(metrics), [feeders_table(metrics, run.unit)])


def feeder_tiles(folder: RunFolder) -> list[Tile]:
    if not folder.has_table(METRICS_TABLE):
        return []
    metrics = folder.table(METRICS_TABLE)
    naive = best_naive(metrics)
    rows = metrics[metrics["method"] == naive]
    if len(rows) == 1:
        difference = Difference.from_row(rows.iloc[0], "feeder")
        return [Tile.comparing(difference, f"{naive}, for the feeder's own forecast")]
    wins, change = (rows["feeder_high"] < 0).sum(), rows["feeder_change"].mean()
    return [
        Tile(
            f"{wins:,} of {len(rows):,} feeders",
            f"clearly beat {naive}. The mean change in RMSE is {change:+.1%}",
        )
    ]


def feeder_metrics(folder: RunFolder, *, is_shared: bool) -> pd.DataFrame | None:
    """A shared report numbers the feeders, since their names may say where they are."""
    if not folder.has_table(METRICS_TABLE):
        return None
    metrics = folder.table(METRICS_TABLE)
    return (
        metrics.assign(feeder=[f"feeder {n + 1}" for n in pd.factorize(metrics["feeder"])[0]])
        if is_shared
        else metrics
    )


def feeders_table(metrics: pd.DataFrame, unit: str) -> Table:
    overview = feeder_overview(metrics)
    formats: dict[str, Format] = {
        name: "{:,.4g}".format for name in overview.columns if name.startswith("RMSE")
    }
    formats |= {"against week_mean": "{:+.1%}".format, "in band": percent}
    return Table("feeders", f"Errors of each feeder's summed load, in {unit}.", overview, formats)
