"""Warnings about the clients, readings and settings that a run left out, for the terminal and the report."""

from collections.abc import Collection
from datetime import datetime

from fedload.client.identity import IMPLAUSIBLE_FILE
from fedload.errors import name_some
from fedload.protocol.round_log import describe_absences
from fedload.series.plausibility import ImplausibleReading
from fedload_lab.analysis.privacy import FEEDER_SUMS, describe_privacy
from fedload_lab.runs.folder import RunFolder

_MAX_NAMED = 5


def caveats(run: RunFolder, *, is_shared: bool = False) -> list[str]:
    """The warnings as sentences. With `is_shared`, they give counts in place of ids, readings and names."""
    summary = run.complete_summary()
    found = describe_privacy(summary.privacy) + [FEEDER_SUMS] * run.feeders.exists()

    def who(clients: Collection[str]) -> str:
        return f"{len(clients):,} of the clients" if is_shared else name_some(clients)

    if left_out := summary.left_out:
        reasons = f"{who(left_out)}." if is_shared else describe_absences(left_out)
        found.append(f"Missing from these results: {reasons}")
    if clients := summary.beyond_span:
        found.append(
            f"Readings outside the span that most clients share: {who(clients)}. The split follows that "
            "span. Earlier readings only train, and later ones are not used. "
            "Four dates in data.split choose another."
        )
    if counts := summary.implausible:
        details = [] if is_shared else [_dropped(run, client) for client in list(counts)[:_MAX_NAMED]]
        named = "; ".join(details) + f"; and those of {len(counts) - _MAX_NAMED} more" * (
            len(counts) > _MAX_NAMED
        )
        found.append(
            "Implausible readings, treated as missing: "
            + (f"{sum(counts.values()):,}, from {who(counts)}." if is_shared else f"{named}.")
        )
    if is_shared and summary.ignored:
        return [*found, "Some of what the experiment asks for had no effect."]
    return [*found, *summary.ignored]


def _dropped(run: RunFolder, client: str) -> str:
    summary = run.complete_summary()
    if not run.clients.exists():
        return f"{client} has {summary.implausible[client]:,}, which its own log names"
    rows = run.table(f"clients/{client}/{IMPLAUSIBLE_FILE.removesuffix('.csv')}").itertuples(index=False)
    readings = [
        ImplausibleReading(int(datetime.fromisoformat(time).timestamp()), str(column), value)
        for time, column, value in rows
    ]
    return f"{client} read {name_some([each.describe(summary.unit) for each in readings], 3)}"
