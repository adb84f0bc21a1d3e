"""The scores of a masked pilot. The server knows only their sums over the fleet."""

import math

import pandas as pd

from fedload.evaluation.differences import naive_differences
from fedload.evaluation.fleet import federated_result
from fedload_lab.analysis.formatting import format_number
from fedload_lab.analysis.verdict import forecast_task
from fedload_lab.runs.folder import RunFolder

_METRICS = "rmse", "mae", "bias", "pinball", "coverage"


def fleet_metrics(sums: dict[str, float], methods: list[str]) -> pd.DataFrame:
    """A row for each method, with its means over the clients. It is empty if no scores were summed."""
    rows = [
        {"client": "fleet", "role": "all", "method": method, "points": round(sums[f"{method}.points"])}
        | {metric: round(sums[f"{method}.{metric}"] / sums["clients"], 7) for metric in _METRICS}
        for method in methods
        if f"{method}.rmse" in sums
    ]
    table = pd.DataFrame(rows, columns=["client", "role", "method", *_METRICS, "points"])
    # A method with no band adds zeros for the band's metrics.
    table.loc[(table["pinball"] == 0) & (table["coverage"] == 0), ["pinball", "coverage"]] = math.nan
    return table


def fleet_verdict(run: RunFolder) -> list[str]:
    summary, task = run.complete_summary(), f"The task was {forecast_task(run)}."
    if not (sums := summary.fleet_sums):
        why = (
            "they would spend privacy too"
            if summary.privacy.delta
            else "too few clients were left to hide each other"
        )
        return [task, f"No scores were collected, since {why}. Each device has its own, in results.json."]
    errors, clients = run.table("metrics").set_index("method")["rmse"], round(sums["clients"])
    result = federated_result(errors.index)

    def shown(method: str) -> str:
        return f"{format_number(errors[method], errors[result])} {summary.unit}"

    fleet = f"{len(summary.roles) + len(summary.left_out):,}{' sampled' * bool(summary.sample)}"
    sentences = [
        f"{task} It was scored for {clients:,} of {fleet} clients, "
        f"from {summary.periods.test[:10]} to {summary.periods.end[:10]}.",
        f"Federation ({result}) has a mean RMSE of {shown(result)}.",
    ]
    differences = naive_differences(sums)
    if not differences:
        return [*sentences, "No naive forecast ran."]
    rival = max(differences, key=lambda name: differences[name].change)
    return [
        *sentences,
        differences[rival].sentence(
            "Federation", f"the best naive forecast that ran ({rival}, {shown(rival)})"
        ),
        f"A naive forecast beats federation for {round(sums['naive_wins']):,} of {clients:,} clients.",
        "These figures come from a masked sum, so the server knows no single client's.",
    ]
