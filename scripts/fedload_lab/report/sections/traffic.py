"""A run's bytes, compared with uploading the readings as CSV or compressed."""

import pandas as pd

from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.planning import accuracy_by_bytes, projections
from fedload_lab.report.drawing import BLUE, GREEN, ORANGE, finished, new_axes, use_log_scale
from fedload_lab.report.parts import Figure, Format, Section, Table, percent
from fedload_lab.report.run_view import RunView

_UPLOADS = {"csv": "readings as CSV", "compressed": "compressed readings"}


def traffic_section(run: RunView) -> Section:
    summary = run.summary
    kinds = ", ".join(f"{kind} {format_bytes(count)}" for kind, count in summary.bytes_by_kind.items())
    counted = (
        "They were counted at the server's sockets."
        if summary.headers_counted
        else "A simulation leaves out HTTP's headers."
    )
    text = [
        f"The run moved {format_bytes(summary.bytes.total)}: {kinds}. {counted}",
        f"A client's time in the rounds: {summary.seconds}.",
    ]
    if not summary.centralized_bytes:
        return Section("Bytes", text, [])
    gains = pd.DataFrame(
        (upload, summary.centralized_bytes[name], summary.network_gain[name], _break_even(run, name))
        for name, upload in _UPLOADS.items()
    ).set_axis(["uploading the", "bytes", "network gain", "break-even"], axis=1)
    caption = "Network gain is 1 - the run's bytes / the upload's."
    table = Table("gain", caption, gains, {"bytes": format_bytes, "network gain": percent})
    return Section("Bytes", text, [_bytes_so_far(run), table, *([] if summary.sample else [_planning(run)])])


def _planning(run: RunView) -> Table:
    projected = projections(run.folder).rename(columns=lambda name: name.replace("gain_", "gain against "))
    formats: dict[str, Format] = {"clients": "{:,}".format, "days": "{:,g}".format, "bytes": format_bytes}
    formats |= {f"gain against {name}": percent for name in _UPLOADS}
    assumption = (
        "Projections keep this run's model, settings and bytes a reading, and say nothing of accuracy."
    )
    return Table("planning", f"Other deployments. {assumption}", projected, formats)


def _break_even(run: RunView, upload: str) -> str:
    basis = ", projected" if run.summary.break_even_is_projected[upload] else ""
    return f"round {run.summary.break_even_round[upload]:,}{basis}"


def _bytes_so_far(run: RunView) -> Figure:
    so_far = accuracy_by_bytes(run.folder).set_index("round")["bytes"] / 1e6
    axes = new_axes("round", "bytes so far, MB")
    axes.plot(
        so_far.index,
        so_far,
        color=BLUE,
        marker="o" if len(so_far) <= 30 else "",
        markersize=4,
        label="federation",
    )
    for (name, upload), color, style in zip(_UPLOADS.items(), (ORANGE, GREEN), ("--", ":"), strict=True):
        label = f"uploading the {upload}, passed in {_break_even(run, name)}"
        axes.axhline(run.summary.centralized_bytes[name] / 1e6, color=color, linestyle=style, label=label)
    use_log_scale(axes)
    return finished(
        "bytes",
        "The run's bytes had it ended after each round, with its opening and its final evaluation.",
        axes,
        1,
    )
