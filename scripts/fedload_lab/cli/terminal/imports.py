"""What `fedload import` shows."""

from rich.console import Console

from fedload.basics import DAY, HOUR
from fedload.errors import name_some
from fedload.experiment.schema import Experiment
from fedload.series.times import format_duration, format_stamp
from fedload_lab.cli.terminal.appending import import_progress
from fedload_lab.cli.terminal.tables import print_table
from fedload_lab.importing.findings import ClientFindings, Findings
from fedload_lab.importing.on_demand import with_data_set

_NOTABLE_STRETCH = 6 * HOUR


def with_imported_data(console: Console, experiment: Experiment) -> Experiment:
    """If the experiment names a meter file, imports it and points the experiment at the data set."""
    with import_progress(console) as progress:
        experiment, findings = with_data_set(experiment, progress)
    if findings:
        print_findings(console, findings)
    return experiment


def print_findings(console: Console, findings: Findings) -> None:
    clients = findings.clients
    header = ["client", "span (UTC)", "step", "missing", "rows dropped", "longest stretch", "enough data"]
    rows = ([name, *_cells(client)] for name, client in clients.items())
    unit = next(iter(clients.values())).meter.unit
    print_table(console, f"{len(clients)} client{'s' * (len(clients) > 1)}, in {unit}", header, rows, "left")
    console.print()
    for note in findings.notes:
        console.print(note)
    for name, client in clients.items():
        if client.implausible:
            readings = name_some([reading.describe(unit) for reading in client.implausible])
            console.print(f"Implausible for {name}: {readings}. Kept as read; a run treats that as missing.")
    zones = sorted({client.meter.timezone for client in clients.values()})
    countries = sorted({client.meter.country or "none" for client in clients.values()})
    console.print(
        f"Local calendar (--timezone): {name_some(zones)}. Holidays (--country): {name_some(countries)}."
    )

    if "GB" in map(str.upper, countries):
        console.print("GB has only the holidays that all its parts share. England's are GB-ENG.")


def _cells(client: ClientFindings) -> list[str]:
    interval, step = format_duration(client.interval), client.meter.step
    stretches = {"zero": client.longest_zero, "flat": client.longest_flat}
    return [
        f"{format_stamp(client.start)[:10]} to {format_stamp(client.end - 1)[:10]}",
        step if interval == step else f"{step} from {interval}",
        f"{1 - client.present.mean():.1%}",
        ", ".join(f"{count} {reason}" for reason, count in client.dropped.items()) or "none",
        ", ".join(
            f"{kind} {_length(seconds)}" for kind, seconds in stretches.items() if seconds >= _NOTABLE_STRETCH
        ),
        f"not for {', '.join(client.too_little_for)}" if client.too_little_for else "yes",
    ]


def _length(seconds: int) -> str:
    return f"{seconds // DAY}d" if seconds >= 2 * DAY else f"{seconds // HOUR}h"
