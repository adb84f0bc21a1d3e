"""A run's privacy settings, and what they cost in error, bytes and time."""

import pandas as pd

from fedload.evaluation.differences import typical_difference
from fedload.protocol.round_log import format_bytes
from fedload_lab.report.parts import Section, Table
from fedload_lab.report.run_view import RunView


def privacy_section(run: RunView) -> Section:
    if not run.summary.privacy.masking:
        return Section(
            "Privacy", ["The run had no protection: the server saw each client's update and errors."]
        )
    if not run.folder.unprotected.is_complete():
        return Section("Privacy", _without_a_repeat(run), [_settings(run)])
    plain = RunView(run.folder.unprotected, run.is_shared)
    text = ["To measure the cost, the run was repeated with the same seed, and with no masking or noise."]
    if run.settings["codecs"]["updates"]:
        text.append(
            "A masked update takes no codecs, so the repeat's took none either. With them it would move less."
        )
    for method in dict.fromkeys(["global", run.result]):
        both = pd.concat([run.errors_by_client[method], plain.errors_by_client[method]], axis=1)
        errors = both[(both > 0).all(axis=1)].to_numpy()
        difference = typical_difference(errors[:, :1], errors[:, 1:])
        text.append(difference.sentence(f"With protection, {method}", "that of the repeat"))
    return Section("Privacy", text, [_settings(run), _costs(run, plain)])


def _settings(run: RunView) -> Table:
    privacy, settings = run.summary.privacy, run.settings.get("privacy", {})
    rows = {
        "masked sums": "yes",
        f"the fewest {privacy.holder}s in a sum": str(settings["min_group"]),
        "noise": "none",
    }
    if privacy.delta:
        rows |= {
            "noise": "from the run's seed, so the guarantee does not hold"
            if privacy.repeatable
            else "secret",
            "epsilon allowed": f"{settings['epsilon']:g}",
            f"the most epsilon that a {privacy.holder} spent": f"{privacy.epsilon:g}",
            "delta": f"{privacy.delta:g}",
            "clip": f"{settings['clip']:g}",
        }
    table = pd.DataFrame(rows.items(), columns=["setting", "value"])
    return Table("privacy", "`fedload audit` explains what these protect.", table)


def _costs(run: RunView, plain: RunView) -> Table:
    rows = [
        (f"RMSE of {method}, {run.unit}", run.errors[method], plain.errors[method], run.in_unit)
        for method in dict.fromkeys(["global", run.result])
    ]
    if run.summary.rounds != plain.summary.rounds:
        rows.append(("rounds", run.summary.rounds, plain.summary.rounds, str))
    rows.append(("bytes a client", run.bytes_a_client, plain.bytes_a_client, format_bytes))
    caption = "The cost of the protection."
    if run.summary.backend == plain.summary.backend:
        rows.append(("seconds in the rounds", _seconds(run), _seconds(plain), "{:,.1f}".format))
    else:
        caption += f" The repeat ran on {plain.summary.backend}, so its time cannot be compared."
    table = pd.DataFrame(
        [(what, show(ours), show(theirs), ours / theirs - 1) for what, ours, theirs, show in rows if theirs],
        columns=["what", "this run", "unprotected", "change"],
    )
    return Table("privacy-cost", caption, table, {"change": "{:+,.2%}".format})


def _without_a_repeat(run: RunView) -> list[str]:
    summary, clients = run.summary, len(run.summary.participants)
    messages = summary.bytes_by_kind["metrics"] + summary.bytes_by_kind["polling"]
    return [
        f"A client sent {format_bytes(summary.bytes_by_kind['update'] / clients)} of masked updates. "
        f"Its keys, shares and other messages took {format_bytes(messages / clients)}, both ways. "
        f"The rounds took {_seconds(run):,.1f} s, with four trips for each sum in place of one.",
        "The cost in error needs a lab run with a test period, which is then repeated without protection."
        if summary.server or not summary.has_test
        else "The cost in error needs a repeat without protection. `fedload resume` on this run makes one.",
    ]


def _seconds(run: RunView) -> float:
    return sum(round.seconds for round in run.rounds)
