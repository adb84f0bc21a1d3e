"""The errors on the load of all clients together."""

from fedload.evaluation.differences import Difference
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload_lab.report.parts import Format, Section, Table, Tile
from fedload_lab.report.run_view import RunView


def summed_load_section(run: RunView) -> Section | None:
    if not run.folder.has_table("feeder"):
        return None
    sums = run.folder.table("feeder").sort_values("rmse")
    names = {"rmse": f"RMSE, {run.unit}", "mae": f"MAE, {run.unit}", "bias": f"bias, {run.unit}"}
    changes = {"result_change": f"{run.result} against it", "result_low": "low", "result_high": "high"}
    table = sums[[name for name in ("method", *names, *changes) if name in sums]].rename(
        columns=names | changes
    )
    formats: dict[str, Format] = dict.fromkeys(names.values(), "{:,.4g}".format)
    formats |= dict.fromkeys(changes.values(), "{:+.1%}".format)
    text = (
        "A grid carries the sum of its homes. There their random errors cancel, and a shared bias does not."
    )
    caption = (
        "Each method's forecasts, added up. A negative change favors federation, and has a 95% interval."
    )
    return Section("The summed load", [text], [Table("summed-load", caption, table, formats)])


def summed_load_tiles(run: RunView) -> list[Tile]:
    if not run.folder.has_table("feeder"):
        return []
    sums = run.folder.table("feeder").set_index("method")
    naive = sums["rmse"].reindex(list(NAIVE_FORECASTS)).dropna()
    if naive.empty or "result_change" not in sums:  # Format 1 of the run folder has no interval.
        return [Tile(f"{sums['rmse'][run.result]:,.4g} {run.unit}", "RMSE on the summed load")]
    rival = str(naive.idxmin())
    return [Tile.comparing(Difference.from_row(sums.loc[rival], "result"), f"{rival}, on the summed load")]
