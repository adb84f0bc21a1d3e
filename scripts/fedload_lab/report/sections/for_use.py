"""The answer of a run that has no test period."""

from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.for_use import describe_use, validation_means
from fedload_lab.report.parts import Section, Table
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.facts import facts_of


def for_use_section(run: RunView) -> Section:
    text = [*describe_use(run.folder), *caveats(run.folder, is_shared=run.is_shared)]
    names = {"rmse": f"RMSE, {run.unit}", "mae": f"MAE, {run.unit}", "bias": f"bias, {run.unit}"}
    means = validation_means(run.folder).rename(columns=names).reset_index()
    formats = dict.fromkeys(names.values(), "{:,.4g}".format)
    table = Table("methods", "Every method's mean on the validation period.", means, formats)
    names_readings = bool(run.summary.implausible) and run.folder.clients.exists() and not run.is_shared
    return Section(
        "The answer", text, [] if means.empty else [table], shows_readings=names_readings, facts=facts_of(run)
    )
