"""What can be said of a run that has no test period, since it was trained for use."""

import pandas as pd

from fedload.federation.state import Comparison
from fedload_lab.analysis.verdict import forecast_task
from fedload_lab.runs.folder import RunFolder


def validation_means(run: RunFolder) -> pd.DataFrame:
    """Each method's mean errors on the validation period. A masked pilot has none."""
    return run.table("validation").groupby("method", sort=False)[["rmse", "mae", "bias"]].mean()


def describe_use(run: RunFolder) -> list[str]:
    summary = run.complete_summary()
    periods = summary.periods
    sentences = [
        f"The task was {forecast_task(run)}.",
        f"With no test period, the run has no verdict. It trained on readings up to {periods.validation}.",
    ]
    if periods.validation < periods.end:
        sentences.append(
            f"The readings from then to {periods.end} are its validation period. "
            "Personal models may have been chosen on them, so errors there can flatter."
        )
    if summary.comparison:
        sentences.append(describe_comparison(summary.comparison, summary.unit))
    return sentences


def describe_comparison(comparison: Comparison, unit: str) -> str:
    if comparison.rmse_change is None:
        return "Too few clients compared the new model with the one before, so the one before is kept."
    change = f"{comparison.clients:,} clients changes by {comparison.rmse_change:+.2g} {unit}"
    outcome = "the new model replaces the one before" if comparison.is_no_worse else "the one before is kept"
    return f"The mean validation RMSE of {change}, so {outcome}."
