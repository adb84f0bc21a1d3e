"""Warnings about the clients, readings and settings that a run left out, for the terminal and the report."""

from collections import Counter
from collections.abc import Callable, Collection
from datetime import datetime

from fedload.client.identity import IMPLAUSIBLE_FILE
from fedload.errors import name_some
from fedload.federation.attendance import DROPPED_OUT, LATE
from fedload.protocol.round_log import RoundLog, describe_absences
from fedload.series.plausibility import ImplausibleReading
from fedload_lab.analysis.privacy import FEEDER_SUMS, describe_privacy
from fedload_lab.analysis.sampling import describe_sample
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import CompleteSummary

_MAX_NAMED = 5


def caveats(run: RunFolder, *, is_shared: bool = False) -> list[str]:
    """The warnings as sentences. With `is_shared`, they give counts in place of ids, readings and names."""
    summary = run.complete_summary()
    found = describe_privacy(summary.privacy) + [FEEDER_SUMS] * run.feeders.exists()
    found += describe_sample(summary)

    def who(clients: Collection[str]) -> str:
        return f"{len(clients):,} of the clients" if is_shared else name_some(clients)

    if left_out := summary.left_out:
        reasons = f"{who(left_out)}." if is_shared else describe_absences(left_out)
        found.append(f"Missing from these results: {reasons}")
    rounds = run.rounds()
    failed = {
        client: why
        for each in rounds
        for client, why in each.absent.items()
        if why not in (LATE, DROPPED_OUT) and each.clients
    }
    if failed := {client: why for client, why in failed.items() if client not in summary.left_out}:
        found.append(
            f"Failed in some rounds: {f'{who(failed)}.' if is_shared else describe_absences(failed)}"
        )
    if rounds and rounds[0].staleness is not None and not summary.sample:
        found += _uneven_updates(summary, rounds, who)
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


def describe_stop(summary: CompleteSummary) -> list[str]:
    """Why the run ended before its last round, if it did."""
    reasons = {
        "target_rmse": "it had reached training.target_rmse",
        "patience": "its validation error had stopped improving (training.patience)",
    }
    reason = reasons.get(summary.stopped_at)
    return [f"The run stopped after round {summary.rounds}, since {reason}."] if reason else []


def _uneven_updates(
    summary: CompleteSummary, rounds: list[RoundLog], who: Callable[[Collection[str]], str]
) -> list[str]:
    """An asynchronous run can end before its slow clients have had much say."""
    counts = Counter(client for each in rounds for client in each.clients)
    trainers = [client for client, role in summary.roles.items() if role == "train"]
    rare = [client for client in trainers if 4 * counts[client] * len(trainers) < counts.total()]
    silent = sum(not counts[client] for client in rare)
    sentence = f"Under a quarter of an even share of the updates came from {who(rare)}."
    sentence += f" {silent:,} of them sent none in time." * bool(silent)
    return [sentence] if rare else []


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
