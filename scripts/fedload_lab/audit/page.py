"""The audit's sections, in words that a data-protection officer can follow."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.privacy import FEEDER_SUMS, describe_privacy
from fedload_lab.audit.attacks import Success, attack
from fedload_lab.audit.observing import observe
from fedload_lab.report.parts import Section, Table, percent
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.study import Study

_ATTACKS = {
    "matching": "Match an update to its home",
    "membership": "Tell whether a home took part",
}


def audit_sections(run: RunFolder, workers: int | None, say: Callable[[str], None]) -> list[Section]:
    run.require_complete()
    return [_what_left(run), _who_saw_it(run), _guarantee(run), _attacks(run, workers, say)]


def _what_left(run: RunFolder) -> Section:
    summary, experiment = run.complete_summary(), run.experiment()
    privacy, homes = summary.privacy, run.table("traffic")["client"].nunique()
    exception = ", except inside a masked sum" * experiment.feeders.enabled
    text = [
        f"No reading left a home over the network{exception}. "
        f"Each of the {homes:,} homes sent {format_bytes(summary.bytes.up / homes)} on average.",
        "In the clear: the unit, time zone, interval, span and column names of its readings, a hash of its "
        "files, how long its tasks took, and the kind of error if one failed.",
    ]
    if privacy.masking:
        text.append("Also in the clear: whether it has enough readings in each period, and public keys.")
        text.append(
            "Masked, so that only the sum over a group can be read: its model updates"
            + (
                ", with noise. It sent no counts or errors."
                if privacy.delta
                else ", sample counts and errors."
            )
        )
    else:
        own = ["its model updates", "its counts of samples", "its errors, which give away its mean load"]
        own += ["a summary of the shape of its day"] * experiment.clustering.enabled
        own += ["sums of its output and its weather"] * (experiment.model.chosen_encoder == "weather")
        text.append(f"Also in the clear: {'; '.join(own)}.")
    if experiment.feeders.enabled:
        text.append(
            "For its feeder, masked: its load at each step, whether that was a reading, and its forecasts. "
            "The feeder's name and rating were in the clear."
        )
    return Section("What left each home", text)


def _who_saw_it(run: RunFolder) -> Section:
    text = [
        "The server and its operator saw all of the above. Homes that took part got the shared models.",
        "The devices kept their readings, forecasts and personal models."
        if run.complete_summary().server
        else "This was a lab run. Whoever ran it held all the readings, and its folder has some of them.",
    ]
    return Section("Who saw it", text)


def _guarantee(run: RunFolder) -> Section:
    privacy = run.complete_summary().privacy
    feeders = [FEEDER_SUMS] * run.experiment().feeders.enabled
    if not privacy.masking:
        return Section(
            "The guarantee", ["There is none. The server saw each home's own update and errors.", *feeders]
        )
    text = [*describe_privacy(privacy), *feeders]
    text.append(
        f"Each sum held at least {run.experiment().privacy.min_group} {privacy.holder}s. This assumes a "
        "server that follows the protocol: it invents no clients, and sends all of them the same model. "
        "It also assumes that at most one home in twenty shares its secrets with the server"
        + (", and that none reveals its noise." if privacy.delta else ".")
    )
    if not privacy.delta:
        text.append(
            "The run had no noise, so nothing bounds what the sums and the models reveal about one home. "
            "If a run is repeated on the same readings with one home fewer, the difference of the two runs' "
            "sums gives that home's errors, and its first update."
        )
    return Section("The guarantee", text)


def _attacks(run: RunFolder, workers: int | None, say: Callable[[str], None]) -> Section:
    summary = run.complete_summary()
    if summary.server:
        return Section(
            "Attacks", ["None was tried, since they need the readings, which stay on the devices."]
        )
    if summary.sample:
        return Section("Attacks", ["None was tried, since they need a run with no sample."])
    study = Study.check(run.experiment(), rehearse=False)
    if any(study.dataset.hashes.get(client) != hash for client, hash in summary.data_hashes.items()):
        return Section("Attacks", [f"None was tried, since {study.dataset.name} has changed since the run."])
    say("A run keeps no updates, so its first rounds are repeated for the attacks.")
    with TemporaryDirectory() as scratch:
        seen, extra_values = observe(study, Path(scratch), workers)
    found = attack(study, seen, extra_values, workers)
    text = [
        f"Both attacks use the first {len(seen.uploads)} of the run's rounds. An attack that fails proves "
        "nothing about stronger ones.",
        "To match an update, the server has each home's readings of other weeks. To tell who took part, it "
        "has the very readings that each home would have trained on, and looks only at the shared models. "
        "That success is how often it ranks a home that trained above one that did not.",
    ]
    text += [_sentence(_ATTACKS[name], success) for name, success in found.items()]
    rows = [(_ATTACKS[name], each.rate, *each.interval, each.chance) for name, each in found.items() if each]
    table = pd.DataFrame(rows, columns=["attack", "success", "from", "to", "chance"])
    formats = dict.fromkeys(table.columns[1:], percent)
    return Section("Attacks", text, [Table("attacks", "Success, with its 95% interval.", table, formats)])


def _sentence(title: str, success: Success | None) -> str:
    if not success:
        return f"{title}: not tried, since this run has no two groups of homes to tell apart."
    low, high = success.interval
    verdict = "That is better than chance" if low > success.chance else "That could be chance"
    return (
        f"{title}: {success.rate:.0%} ({low:.0%} to {high:.0%}). {verdict}, which gives {success.chance:.1%}."
    )
