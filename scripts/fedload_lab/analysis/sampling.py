"""A sampled run's figures are estimates for its whole fleet. Here each gets its interval."""

from statistics import fmean

import pandas as pd

from fedload.evaluation.differences import sampling_margin
from fedload.federation.record import RunState
from fedload_lab.runs.summary import CompleteSummary

TABLE = "sample"


def sample_table(state: RunState, metrics: pd.DataFrame) -> pd.DataFrame:
    """The mean of each figure over the clients, with its 95% interval. Only an error has a method."""
    figures = {
        ("training_samples", ""): [survey.train for survey in state.surveys.values()],
        ("compressed_bytes", ""): [each.compressed_bytes for each in state.finished.values()],
    }
    for metric in "rmse", "mae":
        for method, errors in metrics.groupby("method", sort=False)[metric]:
            figures[metric, str(method)] = errors.dropna().tolist()
    share, rows = len(state.enrolled) / (len(state.enrolled) + state.unsampled), []
    for (figure, method), values in figures.items():
        if (margin := sampling_margin(values, share)) is not None:
            rows.append((figure, method, len(values), mean := fmean(values), mean - margin, mean + margin))
    return pd.DataFrame(rows, columns=["figure", "method", "clients", "mean", "low", "high"]).round(7)


def describe_sample(summary: CompleteSummary) -> list[str]:
    if not (sample := summary.sample):
        return []
    sentences = [
        f"The figures are from a random sample of {len(summary.data_hashes):,} of the fleet's "
        f"{sample.fleet:,} clients. {len(sample.others):,} others were drawn to train. The network gain is "
        "against uploading the readings of both groups, as estimated from the sample."
    ]
    if sample.is_generated:
        sentences.append("The clients are generated, so the errors say no more than their real homes would.")
        sentences.append("The sample holds at most one client of each home.")
    return sentences
