"""What a report says before any result: what was forecast, on which data, by whom, and how privately."""

from fedload.errors import name_some
from fedload.experiment.schema import BUNDLED_DATA
from fedload_lab.analysis.verdict import forecast_task
from fedload_lab.report.run_view import WITHHELD, RunView
from fedload_lab.runs.summary import Privacy


def facts_of(run: RunView, *other_seeds: RunView) -> dict[str, str]:
    summary, periods = run.summary, run.summary.periods
    tested = f", tested from {periods.test[:10]}" if summary.has_test else ", with no test period"
    source = describe_source(run, bool(summary.server))
    return {
        "Forecast": f"{capitalized(forecast_task(run.folder))}.",
        "Data": f"{source}, from {periods.train[:10]} to {periods.end[:10]}{tested}.",
        "Clients": _describe_clients(run, *other_seeds),
        "Privacy": describe_protection(summary.privacy),
    }


def describe_source(run: RunView, is_pilot: bool = False) -> str:
    path = run.settings["data"]["path"]
    if is_pilot:
        return "The readings on a pilot's devices"
    return {BUNDLED_DATA: "The bundled homes in Fontana", WITHHELD: "A data set whose name is withheld"}.get(
        path
    ) or "/".join(path.split("/")[-2:])


def describe_protection(privacy: Privacy) -> str:
    if not privacy.masking:
        return "None. The server saw each client's update and errors."
    if not privacy.delta:
        return "The server saw only masked sums, with no noise."
    if privacy.repeatable:
        return "Masked sums, with noise from the seed, so there is no guarantee."
    return f"Masked sums with noise. No {privacy.holder} spent an epsilon above {privacy.epsilon:g}."


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _describe_clients(*runs: RunView) -> str:
    run, summary = runs[0], runs[0].summary
    testing = list(summary.roles.values()).count("test")
    text = f"{len(summary.roles) - testing:,} training and {testing:,} testing."
    if sample := summary.sample:
        text = f"Sampled from a{' generated' * sample.is_generated} fleet of {sample.fleet:,}: {text}"
    groups = {
        "Left out of the results": {client for each in runs for client in each.summary.left_out},
        "Absent from some rounds": {
            client for each in runs for round in each.rounds for client in round.absent
        },
        "Too little data to be tested": set(summary.sat_out.get("test", ())) if summary.has_test else set(),
    }
    for what, ids in groups.items():
        if names := [name for id, name in run.names.items() if id in ids]:
            text += f" {what}: {name_some(names, 3)}."
    return text if any(groups.values()) else f"{text} None was absent."
