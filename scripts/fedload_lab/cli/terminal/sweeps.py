"""A sweep's comparison table, and the first paper's Tables II to V."""

import pandas as pd
from rich.console import Console

from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.formatting import format_number
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.cli.terminal.tables import print_table, print_verdict
from fedload_lab.sweeps.comparison import Comparison


def print_comparison(console: Console, comparison: Comparison, verdicts: dict[str, Verdict]) -> None:
    table = comparison.table
    scale = table["test"].median()

    def signed(value: float) -> str:
        return ("+" if value > 0 else "") + format_number(value, scale)

    def cells(row: dict[str, float]) -> list[str]:
        errors = [format_number(row[name], scale) for name in ("validation", "test")]
        if pd.isna(row["difference"]):
            return errors
        change = "" if pd.isna(row["change"]) else f"{row['change']:+.1%}"
        interval = "" if pd.isna(row["low"]) else f"{signed(row['low'])} to {signed(row['high'])}"
        return [*errors, signed(row["difference"]), interval, change, f"{row['worse']:.0%}"]

    rows = (
        [row["setting"] if is_new else "", row["method"], *cells(dict(row))]
        for is_new, (_, row) in zip(~table["setting"].duplicated(), table.iterrows(), strict=True)
    )
    header = [
        "setting",
        "method",
        "validation",
        "test",
        "difference",
        "95% interval",
        "change",
        "clients\nworse",
    ]
    print_table(console, f"Mean {comparison.measure}, paired with {comparison.reference}", header, rows)
    found = (caveat for verdict in verdicts.values() for caveat in caveats(verdict.runs[0]))
    for sentence in "", *comparison.unpaired, *dict.fromkeys(found), *comparison.ranking:
        console.print(sentence)
    for setting in comparison.leading:
        print_verdict(console, verdicts[setting], f"Verdict, {setting}")
    console.print()


def print_costs(console: Console, rounds: pd.DataFrame) -> None:
    rows = (
        [
            str(setting),
            format_bytes(part["bytes"].mean()),
            f"{part['seconds'].mean():.2f}",
            f"{1000 * part['shap_seconds'].mean():.0f}",
            f"{1000 * part['cpu_seconds'].mean():.2f}",
            format_bytes(part["peak_bytes"].max()),
        ]
        for setting, part in rounds.groupby("setting", sort=False)
    )
    header = ["setting", "bytes", "seconds", "SHAP\nCPU ms", "rule\nCPU ms", "rule\nmemory"]
    print_table(console, "The cost of a round", header, rows)


def print_paper_tables(console: Console, scores: pd.DataFrame, unit: str) -> None:
    """Tables II to V, each with the naive forecasts that the paper leaves out."""
    naive = scores["method"].isin(NAIVE_FORECASTS)
    personal = scores["method"].str.startswith("personal")
    tables = [
        ("II: global model", "train", scores["method"] == "global"),
        ("III: global model", "test", scores["method"] == "global"),
        ("IV: personalized models", "train", personal),
        ("V: personalized models", "test", personal),
    ]
    header = ["", "method", f"RMSE, {unit}\nmin", "\nmean", "\nmax", "WMAPE, %\nmin", "\nmean", "\nmax"]
    for title, role, learned in tables:
        shown = pd.concat([scores[learned], scores[naive].assign(setting="")]).query("role == @role")
        if shown.empty:
            continue
        by_client = shown.groupby(["setting", "method", "client"], sort=False)[["rmse", "wmape"]].mean()
        table = by_client.groupby(["setting", "method"], sort=False).agg(["min", "mean", "max"])
        scales = [shown["rmse"].mean()] * 3 + [100] * 3
        rows = ([*names, *map(format_number, values, scales)] for names, *values in table.itertuples())
        print_table(console, f"Table {title}, {shown['client'].nunique()} {role}ing clients", header, rows)
