"""The report of several runs side by side. Runs that differ only in their seeds are one setting."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import pandas as pd

from fedload.errors import FedloadError
from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.formatting import format_number, unit_of
from fedload_lab.analysis.verdict import RIVALS, Verdict, forecast_task
from fedload_lab.report.labels import differences, label_runs
from fedload_lab.report.parts import Format, Section, Table, percent
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.convergence import error_figures
from fedload_lab.report.sections.facts import facts_of
from fedload_lab.report.sections.own_numbers import own_numbers
from fedload_lab.report.sections.settings import settings_section
from fedload_lab.report.seeds_table import seeds_table
from fedload_lab.sweeps.comparison import Comparison, compare_runs, verdicts_by_setting
from fedload_lab.sweeps.folder import Focus
from fedload_lab.sweeps.grid import Cell


def sections_of_several(views: Sequence[RunView], focus: Focus) -> list[Section]:
    if len(units := {view.unit for view in views}) > 1:
        raise FedloadError(f"Runs in {' and '.join(sorted(units))} cannot share a report.")
    labels = label_runs(views)
    if not views[0].is_shared and all(view.folder.path.name in focus.names for view in views):
        labels = [focus.names[view.folder.path.name] for view in views]
    groups: dict[str, list[RunView]] = {}
    for label, view in zip(labels, views, strict=True):
        groups.setdefault(label, []).append(view)
    cells = [Cell(label, view.folder.experiment()) for label, view in zip(labels, views, strict=True)]
    comparison = compare_runs(cells, [view.folder for view in views], focus)
    first = views[0]
    scale = comparison.table["test"].median()
    in_unit: dict[str, Format] = dict.fromkeys(
        ["validation", "test", "difference", "low", "high", "spread"], partial(format_number, scale=scale)
    )
    caption = (
        f"Mean {comparison.measure}, and its difference from {comparison.reference}, paired by client "
        "and seed, with a 95% interval from low to high and the share of clients that are worse. "
        "The spread is the standard deviation over seeds."
    )
    settings = settings_section(first)
    return [
        _answer(
            groups, comparison, verdicts_by_setting(cells, [view.folder for view in views], focus), focus
        ),
        Section("Error by round", [], [*error_figures(groups)]),
        *filter(None, [own_numbers(groups)]),
        Section(
            "Every method",
            comparison.unpaired,
            [
                Table(
                    "comparison",
                    caption,
                    comparison.table,
                    in_unit | dict.fromkeys(["change", "worse"], percent),
                ),
                seeds_table(comparison),
            ],
        ),
        settings._replace(
            text=[
                "The versions and settings are the first run's. Each run's own experiment.toml repeats it."
            ],
            exhibits=settings.exhibits,
        ),
    ]


def _answer(
    groups: dict[str, list[RunView]], comparison: Comparison, verdicts: dict[str, Verdict], focus: Focus
) -> Section:
    first = next(iter(groups.values()))[0]
    heading, rows = f"{focus.metric.upper()}, {unit_of(focus.metric, first.unit)}".rstrip(", "), []
    for label, views in groups.items():
        verdict = verdicts[label]
        rivals = {kind: verdict.rivals.get(kind) for kind in RIVALS}
        rows.append(
            {"setting": label, "task": forecast_task(views[0].folder), "runs": len(views)}
            | {heading: verdict.errors[verdict.result].mean()}
            | {
                f"against {kind}": rival.difference.headline() if rival else ""
                for kind, rival in rivals.items()
            }
            | {"bytes a client": fmean(view.bytes_a_client for view in views)}
            | {"gain against compressed": fmean(view.summary.network_gain["compressed"] for view in views)}
        )
    table = pd.DataFrame(rows)
    needless = ["task"] * (table["task"].nunique() == 1) + [
        name for name in table if (table[name] == "").all()
    ]
    formats: dict[str, Format] = {
        "runs": str,
        heading: partial(format_number, scale=table[heading].median()),
        "bytes a client": format_bytes,
        "gain against compressed": percent,
    }
    clients = f"the {focus.role}ing" if focus.role else "all"
    caption = (
        f"Federation's mean test error over {clients} clients, and how it does for the typical one. "
        "A gain above zero means fewer bytes than uploading the compressed readings."
    )
    text = list(comparison.ranking)
    for label in comparison.leading:
        text.append(f"Verdict, {label}: {' '.join(verdicts[label].sentences())}")
    # The warnings give only counts, since this page names no client. Each run's own report has the names.
    text += dict.fromkeys(
        each for views in groups.values() for view in views for each in caveats(view.folder, is_shared=True)
    )
    each = [facts_of(*views) for views in groups.values()]
    facts = {
        name: fact if all(other[name] == fact for other in each) else "This differs between the settings."
        for name, fact in each[0].items()
    }
    tables = (
        Table("answer", caption, table.drop(columns=needless), formats),
        Table("settings", "What differs between the runs.", differences(groups)),
    )
    return Section("The answer", text, [*tables], facts=facts)
