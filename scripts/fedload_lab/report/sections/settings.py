"""What it takes to repeat a run."""

import pandas as pd
import tomli_w

from fedload_lab.report.parts import Section, Table
from fedload_lab.report.run_view import RunView


def settings_section(run: RunView) -> Section:
    summary = run.summary
    facts = {
        **summary.versions,
        "back end": summary.backend,
        "model's SHA-256": summary.model_sha256,
    }
    text = (
        "With the same readings, these settings and versions give the same model, on one kind of processor."
    )
    if summary.privacy.delta and not summary.privacy.repeatable:
        text = "The privacy noise is secret, so the same settings give another model each time."
    if not run.is_shared and not summary.server:
        text += " They are in the run's folder: fedload run RUN/experiment.toml"
    versions = Table(
        "versions",
        "These are the versions on the machine that started the run.",
        pd.DataFrame(facts.items(), columns=["what", "which"]),
    )
    return Section("Settings", [text], [versions], listing=tomli_w.dumps(run.settings))
