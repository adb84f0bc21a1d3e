"""The report of several runs side by side. Those that differ only in their seeds are one setting."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from fedload.errors import FedloadError
from fedload.experiment.loading import flatten
from fedload.wire.operator import format_bytes
from fedload_lab.report.parts import Format, Section, Table, percent
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.convergence import error_by_round
from fedload_lab.report.sections.settings import settings_section
from fedload_lab.sweeps.comparison import Comparison, compare, gather_scores
from fedload_lab.sweeps.grid import Cell

_MOST_LABEL = 70


def sections_of_several(views: Sequence[RunView], comparison: Comparison | None) -> list[Section]:
    if len(units := {view.unit for view in views}) > 1:
        raise FedloadError(f"Runs in {' and '.join(sorted(units))} cannot share a report.")
    labels, differences = _labels(views)
    groups: dict[str, list[RunView]] = {}
    for label, view in zip(labels, views, strict=True):
        groups.setdefault(label, []).append(view)
    cells = [Cell(label, view.folder.experiment()) for label, view in zip(labels, views, strict=True)]
    runs = [view.folder for view in views]
    comparison = comparison or compare(
        gather_scores(cells, runs, "metrics"), gather_scores(cells, runs, "validation"), None
    )
    first = views[0]
    in_unit = dict.fromkeys(["validation", "test", "difference", "low", "high"], first.in_unit)
    caption = (
        f"Mean {comparison.measure}, and its difference from {comparison.reference}, paired by client "
        "and seed, with a 95% interval from low to high and the share of clients that are worse."
    )
    settings = settings_section(first)
    return [
        _answer(groups, comparison.best),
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


def _answer(groups: dict[str, list[RunView]], best: str | None) -> Section:
    rows = []
    for label, views in groups.items():
        errors = pd.DataFrame(view.errors for view in views).mean()
        rivals = {kind: errors[method] for kind, method in views[0].rivals.items() if method}
        rows.append(
            {"setting": label, "runs": len(views), "federation": errors[views[0].result], **rivals}
            | {"bytes a client": fmean(view.bytes_a_client for view in views)}
            | {"gain against compressed": fmean(view.summary["network_gain"]["compressed"] for view in views)}
        )
    first = views[0]
    formats: dict[str, Format] = {
        "runs": str,
        "bytes a client": format_bytes,
        "gain against compressed": percent,
    }
    formats |= dict.fromkeys(["federation", *first.rivals], first.in_unit)
    caption = f"Mean test RMSE in {first.unit}, over all clients and seeds."
    text = (
        f"Best on validation: {best}."
        if best
        else "The runs have different validation periods, so none is named best."
    )
    return Section("The answer", [text], [Table("answer", caption, pd.DataFrame(rows), formats)])


def _labels(views: Sequence[RunView]) -> tuple[list[str], pd.DataFrame]:
    """By the settings that differ where those are few and tell the runs apart, and else by number."""
    settings = pd.DataFrame({key: str(value) for key, value in flatten(view.settings)} for view in views)
    keys = [key for key in settings.columns if key != "seed" and settings[key].nunique() > 1]
    labels = [
        ", ".join(f"{key}={row[key]}" for key in keys if pd.notna(row[key])) or "as given"
        for _, row in settings.iterrows()
    ]
    kinds = [view.folder.experiment().model_copy(update={"seed": 0}).encode() for view in views]
    if max(map(len, labels)) > _MOST_LABEL or len(set(labels)) < len(set(kinds)):
        labels = [f"setting {list(dict.fromkeys(kinds)).index(kind) + 1}" for kind in kinds]
    if max(Counter(zip(labels, settings["seed"], strict=True)).values()) > 1:
        labels = [f"run {number}" for number in range(1, len(views) + 1)]
    differences = settings[["seed", *keys]].fillna("")
    differences.insert(0, "setting", labels)
    if not views[0].is_shared:
        differences["folder"] = [view.folder.path.name for view in views]
    return labels, differences
