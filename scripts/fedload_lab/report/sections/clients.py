"""Every method for every client."""

from typing import Any

import numpy as np
import pandas as pd

from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload_lab.report.drawing import BLACK, BLUE, ORANGE, finished, new_axes
from fedload_lab.report.parts import Figure, Format, Section, Table, percent
from fedload_lab.report.run_view import RunView
from fedload_lab.report.worst_days import MAX_CLIENTS, pack_worst_days

_AGAINST = "against its best naive"
_MANY = 100  # With more clients than this, the markers are small and rasterized.


def clients_section(run: RunView) -> Section:
    errors = run.errors_by_client
    errors = errors.loc[[id for id in run.names if id in errors.index]]
    naive = errors[[name for name in NAIVE_FORECASTS if name in errors]]
    relative = {
        "WMAPE": run.metrics.query("method == @run.result").set_index("client")["wmape"].reindex(errors.index)
        / 100
    }
    if len(naive.columns):
        relative = {_AGAINST: errors[run.result] / naive.min(axis=1).replace(0, np.nan) - 1} | relative
    first = {
        "client": errors.index.map(run.names),
        "role": [f"{run.summary.roles[id]}ing" for id in errors.index],
    }
    table = pd.DataFrame(
        first | relative | {run.result: errors[run.result]} | dict(errors.items()), errors.index
    )
    table = table.sort_values(next(iter(relative)), ascending=False, kind="stable")
    formats: dict[str, Format] = dict.fromkeys(errors.columns, run.in_unit) | {
        _AGAINST: "{:+,.1%}".format,
        "WMAPE": percent,
    }
    caption = (
        f"Each method's test RMSE in {run.unit}, after the relative errors of {run.result}. "
        "WMAPE is its absolute error as a share of the load. The worst client comes first."
    )
    exhibits: list[Table | Figure] = [Table("clients", caption, table, formats, is_sortable=True)]
    exhibits += [_spread(run)] if len(run.errors) > 1 else []
    if run.is_shared or not run.folder.clients.exists():
        return Section("Every client", [], exhibits)
    best_naive = naive.idxmin(axis=1).astype(str).to_dict() if len(naive.columns) else {}
    text = "Pick a client here or in the table. Of overlapping forecasts, the latest is drawn."
    text += f" Only the worst {MAX_CLIENTS:,} clients have curves." * (len(table) > MAX_CLIENTS)
    days = pack_worst_days(run, {id: str(best_naive[id]) if best_naive else None for id in table.index})
    return Section("Every client", [text], exhibits, shows_readings=True, worst_days=days)


def _spread(run: RunView) -> Figure:
    """Plots errors relative to each client's federated result, since clients differ more than methods."""
    errors = run.errors_by_client
    errors = errors[errors[run.result] > 0]
    others = sorted(set(run.errors) - {run.result}, key=run.errors.__getitem__)
    changes = 100 * (errors[others].div(errors[run.result], axis=0) - 1)
    axes = new_axes(f"test RMSE against {run.result}, %", "method", 1.4 + 0.4 * len(others))
    is_many, roles = len(errors) > _MANY, np.array([run.summary.roles[id] for id in errors.index])
    edge = max(float(np.percentile(changes, 98)), 1) if is_many else np.inf
    rows = np.arange(len(others)) + np.random.default_rng(0).uniform(-0.28, 0.28, (len(errors), 1))
    # Clients are sorted by error, so that a marker's position does not reveal an id.
    order = np.argsort(errors[run.result].to_numpy(), kind="stable")
    for role, color, marker in ("train", BLUE, "o"), ("test", ORANGE, "^"):
        if (chosen := roles[order] == role).any():
            marks: dict[str, Any] = {
                "s": 4 if is_many else 26,
                "alpha": 0.7,
                "linewidths": 0,
                "rasterized": is_many,
            }
            shown = changes.to_numpy()[order][chosen].clip(max=edge)
            axes.scatter(shown, rows[chosen], color=color, marker=marker, **marks)
            axes.plot([], [], marker, color=color, label=f"{role}ing client")
    axes.axvline(0, color=BLACK, linewidth=1)
    axes.set_yticks(range(len(others)), others)
    axes.invert_yaxis()
    caption = f"Right of the line, a method is worse than {run.result} for that client."
    caption += " The worst 2% of the marks stand at the edge." * is_many
    caption += " Clients with no error at all are left out." * (len(errors) < len(run.errors_by_client))
    return finished("clients", caption, axes)
