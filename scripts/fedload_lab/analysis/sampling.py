"""A sampled run's figures are estimates for its whole fleet. Here each gets its interval."""

from statistics import fmean

import pandas as pd

from fedload.evaluation.differences import sampling_margin
from fedload.evaluation.fleet import federated_result
from fedload.federation.record import RunState
from fedload_lab.analysis.formatting import format_number
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import CompleteSummary

TABLE = "sample"
SAMPLES, UPLOAD = "training_samples", "compressed_bytes"


def sample_table(state: RunState, metrics: pd.DataFrame) -> pd.DataFrame:
    """The mean of each figure over the clients, with its 95% interval. Only an error has a method."""
    figures = {
        (SAMPLES, ""): [survey.train for survey in state.surveys.values()],
        (UPLOAD, ""): [each.compressed_bytes for each in state.finished.values()],
    }
    for metric in "rmse", "mae":
        for method, errors in metrics.groupby("method", sort=False)[metric]:
            figures[metric, str(method)] = errors.dropna().tolist()
    share, rows = len(state.enrolled) / (len(state.enrolled) + state.unsampled), []
    for (figure, method), values in figures.items():
        if (margin := sampling_margin(values, share)) is not None:
            rows.append((figure, method, len(values), mean := fmean(values), mean - margin, mean + margin))
    return pd.DataFrame(rows, columns=["figure", "method", "clients", "mean", "low", "high"]).round(7)


def describe_sample(run: RunFolder, summary: CompleteSummary) -> list[str]:
    if not (sample := summary.sample):
        return []
    sentences = [
        f"The figures are from a random sample of {len(summary.data_hashes):,} of the fleet's "
        f"{sample.fleet:,} clients. {len(sample.others):,} others were drawn to train. The network gain is "
        "against uploading the readings of both groups, as estimated from the sample."
    ]
    if sample.is_generated:
        sentences.append("The clients are generated, so the errors say no more than their real homes would.")
    return sentences + (_describe_estimates(run.table(TABLE), summary.unit) if run.has_table(TABLE) else [])


def _describe_estimates(table: pd.DataFrame, unit: str) -> list[str]:
    result = federated_result(table["method"].dropna().tolist())
    wordings = {
        ("rmse", result): f"Over the whole fleet, the mean RMSE of {result} is {{}} {unit}",
        (SAMPLES, ""): "A client has {} training samples on average",
    }
    sentences = []
    for figure, method, _, *values in table.fillna({"method": ""}).itertuples(index=False):
        if wording := wordings.get((figure, method)):
            mean, low, high = (format_number(value, values[0]) for value in values)
            sentences.append(f"{wording.replace('{}', mean, 1)}, with a 95% interval of {low} to {high}.")
    return sentences
