"""Every method for every client."""

from typing import Any

import numpy as np

from fedload_lab.report.drawing import BLACK, BLUE, ORANGE, finished, new_axes
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView

_MANY = 100  # With more clients than this, the markers are small and rasterized.


def clients_section(run: RunView) -> Section:
    errors = run.errors_by_client
    errors = errors.loc[[id for id in run.names if id in errors.index]]
    table = errors.reset_index(drop=True).rename_axis(columns=None)
    table.insert(0, "role", [f"{run.summary.roles[id]}ing" for id in errors.index])
    table.insert(0, "client", [run.names[id] for id in errors.index])
    formats = dict.fromkeys(errors.columns, run.in_unit)
    figures: list[Table | Figure] = [_spread(run)] if len(run.errors) > 1 else []
    return Section(
        "Every client", [], [*figures, Table("clients", f"Test RMSE in {run.unit}.", table, formats)]
    )


def _spread(run: RunView) -> Figure:
    """Plots errors relative to each client's federated result, since clients differ more than methods."""
    errors = run.errors_by_client
    errors = errors[errors[run.result] > 0]
    others = sorted(set(run.errors) - {run.result}, key=run.errors.__getitem__)
    changes = 100 * (errors[others].div(errors[run.result], axis=0) - 1)
    axes = new_axes(f"test RMSE against that client's {run.result}, %", "method", 1.4 + 0.4 * len(others))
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
