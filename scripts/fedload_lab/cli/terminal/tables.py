"""The tables at the end of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from fedload.errors import name_some
from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.caveats import caveats, describe_stop
from fedload_lab.analysis.feeders import METRICS_TABLE, feeder_overview, feeder_sentences
from fedload_lab.analysis.fleet_scores import fleet_verdict
from fedload_lab.analysis.for_use import describe_use, validation_means
from fedload_lab.analysis.formatting import format_number
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import CompleteSummary

_FEW_CLIENTS = 10
_MAX_FEEDERS = 40
_ROLES = {"train": "training", "test": "testing"}


def print_table(
    console: Console,
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    justify: JustifyMethod = "right",
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(Text(name), justify=justify if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(f"\n{title}", style="bold")
    console.print(table, soft_wrap=False)


def print_verdict(console: Console, verdict: Verdict, title: str = "Verdict") -> None:
    console.print(f"\n{title}", style="bold")
    for sentence in verdict.sentences():
        console.print(sentence)


def print_results(console: Console, folder: RunFolder) -> None:
    summary, metrics = folder.complete_summary(), folder.table("metrics")
    if not summary.has_test:
        if not (means := validation_means(folder)).empty:
            _print_fleet_means(console, "Means on the validation period", means, summary.unit)
    elif summary.fleet_sums is None:
        _print_errors(console, metrics, "rmse", f"RMSE on the test period, {summary.unit}")
        _print_errors(console, metrics, "wmape", "WMAPE on the test period, %")
        if metrics["client"].nunique() <= _FEW_CLIENTS:
            _print_by_client(console, metrics, summary)
        _print_more(
            console, metrics, folder.table("feeder") if folder.clients.exists() else None, summary.unit
        )
    elif not metrics.empty:
        title = "The fleet's means on the test period"
        _print_fleet_means(console, title, metrics.set_index("method"), summary.unit)
    _print_gain(console, summary)
    console.print()
    for caveat in caveats(folder):
        console.print(caveat)
    _print_attendance(console, summary)
    absent = [name for name in summary.roles if all(name in names for names in summary.sat_out.values())]
    if absent:
        console.print(f"Took no part, with too little data to train on or to scale by: {name_some(absent)}.")
    for period, clients in summary.sat_out.items():
        if others := [name for name in clients if name not in absent]:
            console.print(f"Too little data for the {period} period: {name_some(others)}.")
    if clusters := summary.clusters:
        for number in sorted(set(clusters.values())):
            console.print(
                f"Cluster {number}: {name_some([name for name in clusters if clusters[name] == number], 10)}."
            )
    for sentence in describe_stop(summary):
        console.print(sentence)
    if not summary.has_test:
        console.print("", *describe_use(folder), sep="\n")
    elif summary.fleet_sums is None:
        print_verdict(console, Verdict([folder]))
    else:
        console.print("\nVerdict", style="bold")
        console.print(*fleet_verdict(folder), sep="\n")
    if folder.has_table(METRICS_TABLE):
        _print_feeders(console, folder.table(METRICS_TABLE), summary.unit)
    console.print(f"\nResults: {folder.path}  (model {summary.model_sha256[:12]})")


def _print_feeders(console: Console, metrics: pd.DataFrame, unit: str) -> None:
    overview, size = feeder_overview(metrics), metrics["rmse"].mean()
    rows = (
        [name, *(format_number(error, size) for error in errors), f"{change:+.1%}", f"{coverage:.1%}"]
        for name, *errors, change, coverage in overview.head(_MAX_FEEDERS).itertuples(index=False)
    )
    print_table(console, f"Feeders, {unit}", list(overview.columns), rows)
    console.print("", *feeder_sentences(metrics), sep="\n")


def _print_attendance(console: Console, summary: CompleteSummary) -> None:
    if absences := Counter(summary.absences).most_common():
        console.print(f"Rounds missed: {name_some([f'{client} ({count})' for client, count in absences])}.")
    for fault, clients in summary.faults.items():
        if clients:
            console.print(f"Made {fault} by the experiment: {name_some(clients, 10)}.")


def _print_errors(console: Console, metrics: pd.DataFrame, metric: str, title: str) -> None:
    header = ["method"]
    columns = []
    for role, word in _ROLES.items():
        if not (group := metrics[metrics.role == role]).empty:
            header += [f"{word}\nmin", f"({group.client.nunique()})\nmean", "\nmax"]
            columns.append(group.groupby("method")[metric].agg(["min", "mean", "max"]))
    table = pd.concat(columns, axis=1).reindex(metrics.method.unique())
    scale = metrics[metric].mean()
    rows = (
        [method, *(format_number(value, scale) for value in values)] for method, *values in table.itertuples()
    )
    print_table(console, title, header, rows)


def _print_by_client(console: Console, metrics: pd.DataFrame, summary: CompleteSummary) -> None:
    table = metrics.pivot_table("rmse", "method", "client", sort=False)
    scale = metrics["rmse"].mean()
    for start in range(0, len(table.columns), 5):  # Five clients at a time fit a terminal's width.
        part = table.iloc[:, start : start + 5]
        rows = (
            [method, *(format_number(value, scale) for value in values)]
            for method, *values in part.itertuples()
        )
        print_table(console, f"RMSE by client, {summary.unit}", ["method", *part.columns], rows)


def _print_means(
    console: Console, title: str, means: pd.DataFrame, columns: dict[str, tuple[str, float]]
) -> None:
    """`columns` gives each column's heading and the typical size of its numbers."""
    shown = {name: column for name, column in columns.items() if name in means and means[name].notna().any()}
    rows = (
        [str(method), *(format_number(row[name], scale) for name, (_, scale) in shown.items())]
        for method, row in means.iterrows()
    )
    print_table(console, title, ["method", *(heading for heading, _ in shown.values())], rows)


def _print_fleet_means(console: Console, title: str, means: pd.DataFrame, unit: str) -> None:
    size = means["rmse"].mean()
    columns = {
        name: (f"{label}, {unit}", size)
        for name, label in (("rmse", "RMSE"), ("mae", "MAE"), ("bias", "bias"))
    }
    columns |= {"pinball": ("pinball", size), "coverage": ("in band, %", 100)}
    _print_means(console, title, means, columns)


def _print_more(console: Console, metrics: pd.DataFrame, feeder: pd.DataFrame | None, unit: str) -> None:
    means = metrics.groupby("method", sort=False).mean(numeric_only=True)
    means["skill"] *= 100
    if feeder is not None:
        means["feeder"] = feeder.set_index("method")["rmse"]
    size = means["rmse"].mean()
    errors = {
        "mae": (f"MAE, {unit}", size),
        "mape": ("MAPE, %", 100),
        "nrmse": ("NRMSE", 1),
        "r2": ("R2", 1),
        "skill": ("skill, %", 100),
        "bias": (f"bias, {unit}", size),
    }
    _print_means(console, "Other errors, over all clients", means, errors)
    others = {
        "peak_error": (f"peak, {unit}", size),
        "peak_hours": ("peak, hours", 100),
        "feeder": ("RMSE of sum", size),
        "pinball": ("pinball", size),
        "coverage": ("in band, %", 100),
    }
    _print_means(console, "Daily peaks, the summed load and the band", means, others)


def _print_gain(console: Console, summary: CompleteSummary) -> None:
    rows = (
        [
            name,
            format_bytes(size),
            f"{summary.network_gain[name]:.1%}",
            f"{summary.one_round_gain[name]:.1%}",
            f"{summary.break_even_round[name]}{' (projected)' * summary.break_even_is_projected[name]}",
        ]
        for name, size in summary.centralized_bytes.items()
    )
    header = ["centralized upload", "size", "gain", "one-round gain", "negative from round"]
    if summary.centralized_bytes:
        print_table(console, "Network gain", header, rows)
    moved = {name: format_bytes(count) for name, count in summary.bytes}
    kinds = ", ".join(f"{kind} {format_bytes(count)}" for kind, count in summary.bytes_by_kind.items())
    console.print(f"\nThe run moved {moved['total']}: {moved['up']} up, {moved['down']} down ({kinds}).")
    if summary.headers_counted:
        compared = summary.bytes_compared
        difference = abs(compared.clients / compared.server - 1)
        console.print(f"Counted at the server's sockets. The clients' own counts differ by {difference:.2%}.")
    else:
        console.print("A simulation counts the encoded messages; HTTP headers are left out.")
    console.print(f"A client's time in the rounds: {summary.seconds}.")
