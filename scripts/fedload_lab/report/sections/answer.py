"""How federation did against what could be done without it, and for how many bytes."""

import pandas as pd

from fedload.experiment.choices import STANDARD_TRAINER
from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.verdict import NAIVE, RIVALS, Verdict
from fedload_lab.report.parts import Section, Table, Tile
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.facts import facts_of
from fedload_lab.report.sections.feeders import feeder_tiles
from fedload_lab.report.sections.summed_load import summed_load_tiles

_MEANINGS = {
    "global": "the federated model",
    "cluster": "its cluster's federated model",
    "personal": "federated, then fine-tuned by each client",
    "adaptive": "federated, then corrected by each client from its recent errors",
    "pretrained": "a model trained elsewhere, with no training here",
    "last_value": "the last reading",
    "previous_day": "the reading a day before",
    "week_mean": "the mean of 1 to 7 days before",
    "local": "each client training alone",
    "pooled": "the same model on pooled readings",
    "pooled_trees": "gradient boosting on pooled readings",
}


def answer_section(run: RunView) -> Section:
    summary, verdict = run.summary, Verdict([run.folder])
    _, *findings = verdict.sentences()  # The facts say what the first sentence does.
    text = [*findings, *caveats(run.folder, is_shared=run.is_shared)]
    if missing := [kind for kind in RIVALS if kind not in verdict.rivals]:
        why = (
            "A pilot's readings stay on its devices"
            if summary.server and NAIVE not in missing
            else "The setting baselines adds more"
        )
        text.insert(len(findings), f"Not compared with: {', '.join(missing)}. {why}.")
    rivals = (Tile.comparing(rival.difference, rival.name) for rival in verdict.rivals.values())
    tiles = [*feeder_tiles(run.folder), *rivals, *summed_load_tiles(run)]
    upload = summary.centralized_bytes["compressed"] / len(summary.participants)
    tiles.append(
        Tile(
            format_bytes(run.bytes_a_client),
            f"a client, against {format_bytes(upload)} to upload its compressed readings",
        )
    )
    names_readings = bool(summary.implausible) and run.folder.clients.exists() and not run.is_shared
    return Section(
        "The answer", text, [_methods(run)], tiles, shows_readings=names_readings, facts=facts_of(run)
    )


def _methods(run: RunView) -> Table:
    means = run.metrics.groupby("method", sort=False)[["rmse", "mae", "wmape"]].mean()
    by_role = run.metrics.pivot_table("rmse", "method", "role", sort=False)
    in_unit = {f"RMSE, {run.unit}": means["rmse"]}
    in_unit |= {f"of {role}ing clients": by_role[role] for role in ("train", "test") if role in by_role}
    in_unit[f"MAE, {run.unit}"] = means["mae"]
    meanings = [_MEANINGS.get(name, "fine-tuned for fewer epochs") for name in means.index]
    if run.settings["training"].get("trainer", STANDARD_TRAINER) != STANDARD_TRAINER:
        own = "the trainer's personal model or, if it returns none, the fine-tuned one"
        meanings = [
            own if name == "personal" else each for name, each in zip(means.index, meanings, strict=True)
        ]
    table = pd.DataFrame(in_unit | {"WMAPE, %": means["wmape"]}).loc[means.index].assign(what=meanings)
    table = table.sort_values(f"RMSE, {run.unit}").reset_index()
    formats = dict.fromkeys(in_unit, run.in_unit) | {"WMAPE, %": "{:,.1f}".format}
    caption = "Every method on the test period, by its mean RMSE. In these means a larger client weighs more."
    return Table("methods", caption, table, formats)
