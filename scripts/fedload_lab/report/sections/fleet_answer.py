"""The answer of a masked pilot, which has the fleet's figures and no client's."""

from fedload_lab.analysis.caveats import caveats
from fedload_lab.analysis.fleet_scores import fleet_verdict
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.facts import facts_of
from fedload_lab.report.sections.feeders import feeder_tiles


def fleet_answer_section(run: RunView) -> Section:
    text = [*fleet_verdict(run.folder), *caveats(run.folder, is_shared=run.is_shared)]
    metrics = run.folder.table("metrics").sort_values("rmse")
    columns = {
        name: f"{label}, {run.unit}" for name, label in (("rmse", "RMSE"), ("mae", "MAE"), ("bias", "bias"))
    }
    table = metrics[["method", *columns]].rename(columns=columns)
    formats = dict.fromkeys(columns.values(), "{:,.4g}".format)
    exhibits: list[Table | Figure] = [
        Table("methods", "Every method's mean on the test period.", table, formats)
    ]
    return Section(
        "The answer", text, [] if metrics.empty else exhibits, feeder_tiles(run.folder), facts=facts_of(run)
    )
