"""The report of several runs side by side. Those that differ only in their seeds are one setting."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.experiment.loading import flatten
from fedload.wire.operator import format_bytes
from fedload_lab.report.parts import Format, Section, Table, percent
from fedload_lab.report.run_view import RIVALS, RunView
from fedload_lab.report.sections.convergence import error_by_round
from fedload_lab.report.sections.settings import settings_section
from fedload_lab.sweeps.comparison import compare_runs
from fedload_lab.sweeps.folder import Focus
from fedload_lab.sweeps.grid import Cell

_MOST_LABEL = 70


def sections_of_several(views: Sequence[RunView], focus: Focus) -> list[Section]:
    if len(units := {view.unit for view in views}) > 1:
        raise FedloadError(f"Runs in {' and '.join(sorted(units))} cannot share a report.")
    labels, differences = _labels(views)
    groups: dict[str, list[RunView]] = {}
    for label, view in zip(labels, views, strict=True):
        groups.setdefault(label, []).append(view)
    cells = [Cell(label, view.folder.experiment()) for label, view in zip(labels, views, strict=True)]
    comparison = compare_runs(cells, [view.folder for view in views], focus)
    first = views[0]
    in_unit = dict.fromkeys(["validation", "test", "difference", "low", "high"], first.in_unit)
    caption = (
        f"Mean {comparison.measure}, and its difference from {comparison.reference}, paired by client "
        "and seed, with a 95% interval from low to high and the share of clients that are worse."
    )
    settings = settings_section(first)
    return [
        _answer(groups, comparison.best, focus.role),
        Section("Error by round", [], [error_by_round(groups)]),
        Section(
            "Every method",
            [],
            [
                Table(
                    "comparison",
                    caption,
                    comparison.table,
                    in_unit | dict.fromkeys(["change", "worse"], percent),
                )
            ],
        ),
        settings._replace(
            text=[
                "The versions and settings are the first run's. Each run's own experiment.toml repeats it."
            ],
            exhibits=[Table("settings", "What differs between the runs.", differences), *settings.exhibits],
        ),
    ]


def _answer(groups: dict[str, list[RunView]], best: str | None, role: Role | None) -> Section:
    rows, first = [], next(iter(groups.values()))[0]
    for label, views in groups.items():
        metrics = pd.concat(view.metrics for view in views)
        errors = (metrics[metrics["role"] == role] if role else metrics).groupby("method")["rmse"].mean()
        result = errors.get(views[0].result, math.nan)
        rivals = {kind: errors.filter(methods).min() for kind, methods in RIVALS.items()}
        rows.append(
            {"setting": label, "runs": len(views), f"RMSE, {first.unit}": result}
            | {f"against {kind}": result / error - 1 for kind, error in rivals.items() if error > 0}
            | {"bytes a client": fmean(view.bytes_a_client for view in views)}
            | {"gain against compressed": fmean(view.summary["network_gain"]["compressed"] for view in views)}
        )
    formats: dict[str, Format] = {
        "runs": str,
        f"RMSE, {first.unit}": first.in_unit,
        "bytes a client": format_bytes,
    }
    formats |= {f"against {kind}": "{:+,.1%}".format for kind in RIVALS} | {
        "gain against compressed": percent
    }
    clients = f"the {role}ing" if role else "all"
    caption = (
        f"Federation's mean test error over {clients} clients. Below zero, it beats what it is set against."
    )
    no_best = "The runs have different readings or validation periods, so none is named best."
    text = f"Best on validation: {best}." if best else no_best
    return Section("The answer", [text], [Table("answer", caption, pd.DataFrame(rows), formats)])


def _labels(views: Sequence[RunView]) -> tuple[list[str], pd.DataFrame]:
    """By the settings that differ where those are few and tell the runs apart, and else by number."""
    settings = pd.DataFrame({key: _as_text(value) for key, value in flatten(view.settings)} for view in views)
    keys = [key for key in settings.columns if key != "seed" and settings[key].nunique() > 1]
    labels = [
        ", ".join(f"{key}={row[key]}" for key in keys if pd.notna(row[key])) or "as given"
        for _, row in settings.iterrows()
    ]
    kinds = [str(view.folder.settings() | {"seed": 0}) for view in views]
    if max(map(len, labels)) > _MOST_LABEL or len(set(labels)) < len(set(kinds)):
        labels = [f"setting {list(dict.fromkeys(kinds)).index(kind) + 1}" for kind in kinds]
    if max(Counter(zip(labels, settings["seed"], strict=True)).values()) > 1:
        labels = [f"run {number}" for number in range(1, len(views) + 1)]
    differences = settings[["seed", *keys]].fillna("")
    differences.insert(0, "setting", labels)
    if not views[0].is_shared:
        differences["folder"] = [view.folder.path.name for view in views]
    return labels, differences


def _as_text(value: object) -> str:
    """As `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
