"""Clusters, and what the models' Shapley values say of their features."""

import pandas as pd

from fedload.errors import name_some
from fedload_lab.report.drawing import BLACK, SKY, finished, new_axes, shortened
from fedload_lab.report.parts import Figure, Section, Table, percent
from fedload_lab.report.run_view import RunView


def clusters_section(run: RunView) -> Section | None:
    exhibits: list[Table | Figure] = [_clusters(run)] if run.summary.clusters else []
    titles = ["Clusters"] * len(exhibits)
    if (run.folder.path / "explanations.csv").exists():
        exhibits += _importances(run.folder.table("explanations"))
        titles.append("Shapley values")
    return Section(" and ".join(titles), [], exhibits) if exhibits else None


def _clusters(run: RunView) -> Table:
    cluster_of, methods, rows = run.summary.clusters, ["cluster", "global"], []
    headings = [f"RMSE of {method}, {run.unit}" for method in methods]
    for number in sorted(set(cluster_of.values())):
        members = [id for id in run.names if cluster_of.get(id) == number]
        errors = run.errors_by_client.reindex(members)[methods].mean()
        rows.append((number, len(members), *errors, name_some([run.names[id] for id in members], 10)))
    table = pd.DataFrame(rows, columns=["cluster", "clients", *headings, "members"])
    formats = {"cluster": str, "clients": str, **dict.fromkeys(headings, run.in_unit)}
    return Table(
        "clusters", "The clusters at the end of the run, with their mean test errors.", table, formats
    )


def _importances(explanations: pd.DataFrame) -> list[Table | Figure]:
    fleet = (
        explanations.query("level == 'fleet'").set_index("feature")["importance"].sort_values(ascending=False)
    )
    clusters = (
        explanations.query("level == 'cluster'")
        .pivot_table("importance", "feature", "cluster")
        .loc[fleet.index]
    )
    clusters = clusters.rename(columns="cluster {:.0f}".format).iloc[
        :, : None if clusters.shape[1] > 1 else 0
    ]
    axes = new_axes("share of the mean absolute Shapley value, %", "feature", 1.4 + 0.32 * len(fleet))
    axes.barh(range(len(fleet)), 100 * fleet, color=SKY, label="the fleet")
    for place, name in enumerate(clusters):
        axes.plot(
            100 * clusters[name], range(len(fleet)), "|", color=BLACK, label="" if place else "a cluster"
        )
    axes.set_yticks(range(len(fleet)), shortened(list(fleet.index)))
    axes.invert_yaxis()
    table = pd.concat([fleet.rename("fleet"), clusters], axis=1)
    return [
        finished("importance", "How much each feature moves the shared models' forecasts.", axes),
        Table(
            "importance", "The same, in numbers.", table.reset_index(), dict.fromkeys(table.columns, percent)
        ),
    ]
