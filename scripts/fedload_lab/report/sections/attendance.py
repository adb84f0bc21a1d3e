"""Who trained, was late or dropped out, round by round."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from fedload.basics import Indices
from fedload.errors import name_some
from fedload.federation.attendance import DROPPED_OUT, LATE
from fedload.protocol.round_log import RoundLog
from fedload_lab.report.drawing import BLACK, BLUE, ORANGE, RED, SKY, finished, new_axes, shortened
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView

_PARTS = {
    "idle": "#f2f2f2",
    "trained": BLUE,
    "evaluated": SKY,
    "late": ORANGE,
    "dropped out": RED,
    "failed": BLACK,
}
_MAX_ROWS = 50


def attendance_section(run: RunView) -> Section:
    summary = run.summary
    groups: dict[str, Collection[str]] = {
        "Left out of the results": summary.left_out,
        "Had implausible readings": summary.implausible,
        **{f"Too little data for the {period} period": ids for period, ids in summary.sat_out.items()},
        **{f"Made {fault} by the experiment": ids for fault, ids in summary.faults.items()},
    }
    text = [
        f"{what}: {name_some([name for id, name in run.names.items() if id in ids], 20)}."
        for what, ids in groups.items()
        if ids
    ]
    parts = np.array([_parts_in(round, list(run.names)) for round in run.rounds]).T
    timeline = _by_client(run, parts) if len(parts) <= _MAX_ROWS else _counted(parts)
    return Section("Who took part", text, [timeline, *_absent(run, parts)])


def _absent(run: RunView, parts: Indices) -> list[Table]:
    kinds = {
        kind: (parts == list(_PARTS).index(kind)).sum(axis=1) for kind in ("late", "dropped out", "failed")
    }
    table = pd.DataFrame({"client": list(run.names.values()), "rounds missed": sum(kinds.values())} | kinds)
    table = table[table["rounds missed"] > 0].sort_values("rounds missed", ascending=False, kind="stable")
    formats = dict.fromkeys(table.columns[1:], str)
    return (
        []
        if table.empty
        else [Table("absent", "Every client that missed a round.", table, formats, is_sortable=True)]
    )


def _parts_in(round: RoundLog, clients: list[str]) -> list[int]:
    parts = {client: "evaluated" for client, part in round.by_client.items() if part.rmse is not None}
    parts |= {
        client: {LATE: "late", DROPPED_OUT: "dropped out"}.get(why, "failed")
        for client, why in round.absent.items()
    }
    parts |= dict.fromkeys(round.clients, "trained")
    numbers = {part: number for number, part in enumerate(_PARTS)}
    return [numbers[parts.get(client, "idle")] for client in clients]


def _by_client(run: RunView, parts: Indices) -> Figure:
    clients, rounds = parts.shape
    axes = new_axes("round", "client", 1.3 + 0.2 * clients)
    colors = np.array([to_rgb(color) for color in _PARTS.values()])
    axes.imshow(
        colors[parts], aspect="auto", interpolation="nearest", extent=(0.5, rounds + 0.5, clients - 0.5, -0.5)
    )
    axes.hlines(np.arange(clients - 1) + 0.5, 0.5, rounds + 0.5, color="white", linewidth=2)
    axes.vlines(
        np.arange(1, rounds if rounds <= 60 else 0) + 0.5, -0.5, clients - 0.5, color="white", linewidth=2
    )
    axes.set_yticks(range(clients), shortened(run.names.values()))
    axes.grid(visible=False)
    for place, (part, color) in enumerate(_PARTS.items()):
        if (parts == place).any():
            axes.plot([], [], "s", color=color, markersize=9, label=part)
    return finished("timeline", "Each client's part in each round.", axes, len(_PARTS))


def _counted(parts: Indices) -> Figure:
    axes = new_axes("round", "clients")
    edges, below = np.arange(parts.shape[1] + 1) + 0.5, np.zeros(parts.shape[1])
    for place, (part, color) in enumerate(_PARTS.items()):
        if place and (counts := (parts == place).sum(axis=0)).any():
            axes.stairs(below + counts, edges, baseline=below, fill=True, color=color, label=part)
            below = below + counts
    axes.margins(x=0)
    caption = f"How many of the {len(parts):,} clients had each part in each round. The others were idle."
    return finished("timeline", caption, axes, len(_PARTS))
