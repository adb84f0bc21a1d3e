"""How federation did against what could be done without it, and for how many bytes."""

import pandas as pd

from fedload.wire.operator import format_bytes
from fedload_lab.report.parts import Section, Table, Tile
from fedload_lab.report.run_view import RunView

_MEANINGS = {
    "global": "the federated model",
    "cluster": "its cluster's federated model",
    "personal": "federated, then fine-tuned by each client",
    "last_value": "the last reading",
    "previous_day": "the reading a day before",
    "week_mean": "the mean of 1 to 7 days before",
    "local": "each client training alone",
    "pooled": "the same model on pooled readings",
    "pooled_trees": "gradient boosting on pooled readings",
}


def answer_section(run: RunView) -> Section:
    summary, error = run.summary, run.errors[run.result]
    clients, start, end = (
        len(run.errors_by_client),
        summary["periods"]["test"][:10],
        summary["periods"]["end"][:10],
    )
    text = [
        f"Federation ({run.result}) has a mean RMSE of {run.in_unit(error)} {run.unit}, "
        f"over {clients:,} clients and the test period from {start} to {end}."
    ]
    if summary["is_estimate"]:
        text.append(
            "The model is given weather measured at the same instant: it estimates, and does not forecast."
        )
    if missing := len(run.names) - clients:
        text.append(f"Missing from these results, for lack of test data or of an answer: {missing:,} more.")
    tiles = [_against(run, kind, method) for kind, method in run.rivals.items()]
    upload = summary["centralized_bytes"]["compressed"] / len(summary["roles"])
    tiles.append(
        Tile(
            format_bytes(run.bytes_a_client),
            f"a client, against {format_bytes(upload)} to upload its compressed readings",
        )
    )
    return Section("The answer", text, [_methods(run)], tiles)


def _against(run: RunView, kind: str, method: str | None) -> Tile:
    if not method:
        is_pilot = "server" in run.summary and "naive" not in kind
        return Tile(
            "Not run", f"{kind}: {'it needs the readings' if is_pilot else 'add it to the baselines'}"
        )
    ours, theirs = run.errors[run.result], run.errors[method]
    rival = f"{kind} ({method}, {run.in_unit(theirs)} {run.unit})"
    if abs(ours - theirs) <= 0.0005 * theirs:
        return Tile("Level", f"with {rival}")
    margin = f"{abs(ours / theirs - 1):,.1%} " if theirs else ""
    return Tile(f"{margin}{'better' if ours < theirs else 'worse'}", f"than {rival}")


def _methods(run: RunView) -> Table:
    means = run.metrics.groupby("method", sort=False)[["rmse", "mae", "wmape"]].mean()
    by_role = run.metrics.pivot_table("rmse", "method", "role", sort=False)
    in_unit = {f"RMSE, {run.unit}": means["rmse"]}
    in_unit |= {f"of {role}ing clients": by_role[role] for role in ("train", "test") if role in by_role}
    in_unit[f"MAE, {run.unit}"] = means["mae"]
    meanings = [_MEANINGS.get(name, "fine-tuned for fewer epochs") for name in means.index]
    table = pd.DataFrame(in_unit | {"WMAPE, %": means["wmape"]}).loc[means.index].assign(what=meanings)
    table = table.sort_values(f"RMSE, {run.unit}").reset_index()
    formats = dict.fromkeys(in_unit, run.in_unit) | {"WMAPE, %": "{:,.1f}".format}
    return Table(
        "methods", "Every method on the test period, the best first: means over the clients.", table, formats
    )
