"""Each setting's validation error by round, and what its aggregation cost."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fedload_lab.run_folder import RunFolder
from fedload_lab.sweeps.grid import Cell

# Okabe and Ito's colors, which color-blind readers can tell apart. Line styles tell the rest.
_COLORS = ["#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7"]
_STYLES = ["-", "--", ":", "-."]


def gather_rounds(cells: Sequence[Cell], runs: Sequence[RunFolder]) -> pd.DataFrame:
    return pd.DataFrame(
        {"setting": cell.setting, "seed": cell.experiment.seed, "round": round.round, "rmse": round.rmse}
        | {"bytes": round.bytes_up + round.bytes_down, "seconds": round.seconds}
        | {"shap_seconds": sum(part.shap_seconds or 0 for part in round.by_client.values())}
        | dict(round.aggregation or {})
        for cell, run in zip(cells, runs, strict=True)
        for round in run.rounds()
    )


def draw_convergence(rounds: pd.DataFrame, unit: str, path: Path) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    from matplotlib.figure import Figure  # half a second to import, so only when asked

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for place, (setting, part) in enumerate(rounds.groupby("setting", sort=False)):
        curve = part.groupby("round")["rmse"].agg(["mean", "min", "max"])
        color, style = _COLORS[place % len(_COLORS)], _STYLES[place // len(_COLORS) % len(_STYLES)]
        axes.plot(curve.index, curve["mean"], style, color=color, label=str(setting).replace("$", r"\$"))
        axes.fill_between(curve.index, curve["min"], curve["max"], color=color, alpha=0.12, linewidth=0)
    axes.set(xlabel="round", ylabel=f"validation RMSE, {unit}".replace("$", r"\$"), yscale="log")
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path)
