"""The report of a backtest."""

from pathlib import Path

import pandas as pd
import tomli_w

from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.feeders import feeder_sentences
from fedload_lab.backtests.answer import BacktestAnswer
from fedload_lab.backtests.folder import BacktestFolder
from fedload_lab.backtests.periods import FIRST_MODEL
from fedload_lab.report.drawing import BLUE, GREEN, ORANGE, figure_style, finished, new_axes
from fedload_lab.report.parts import Figure, Section, Table
from fedload_lab.report.run_view import RunView
from fedload_lab.report.sections.facts import describe_source
from fedload_lab.report.sections.feeders import feeder_metrics, feeder_tiles, feeders_table
from fedload_lab.report.writing import write_page

_INTERVALS = {
    "homes": "The RMSE is the mean over the clients, and a change is the typical client's. Each 95% interval "
    "treats the clients as a sample. first_model is the first training's model, never retrained.",
    "feeders": "The RMSE is that of all feeders together. Each 95% interval treats the days as a sample.",
}


def write_backtest_report(folder: BacktestFolder, page: Path, *, is_shared: bool = False) -> None:
    answer = BacktestAnswer(folder)
    with figure_style():
        sections = [_answer(answer, is_shared), _by_period(answer, "homes")]
        if (metrics := feeder_metrics(folder.files, is_shared=is_shared)) is not None:
            feeders = _by_period(answer, "feeders")
            exhibits = [*feeders.exhibits, feeders_table(metrics, answer.summary.unit)]
            sections.append(
                feeders._replace(text=[*feeder_sentences(metrics), *feeders.text], exhibits=exhibits)
            )
    listing = tomli_w.dumps(RunView(folder.files, is_shared).settings)
    sections += [_trainings(answer), _bytes(answer), Section("Settings", [], listing=listing)]
    write_page("a backtest" if is_shared else folder.path.resolve().name, sections, page, is_shared=is_shared)


def _answer(answer: BacktestAnswer, is_shared: bool) -> Section:
    summary, view = answer.summary, RunView(answer.files, is_shared)
    experiment = answer.files.experiment()
    privacy = (
        "Masked sums" + " with noise" * bool(experiment.privacy.epsilon)
        if experiment.privacy.is_masked
        else "None"
    )
    facts = {
        "Backtest": f"A daily forecast at {experiment.model.issue}, with retraining every {summary.retrain}.",
        "Data": f"{describe_source(view)}, from {summary.start} to {summary.final_day}.",
        "Clients": f"{summary.clients:,}.",
        "Privacy": f"{privacy} for the homes' model."
        + " The feeders' sums were masked." * experiment.feeders.enabled,
    }
    return Section(
        "The answer", answer.sentences(is_shared=is_shared), tiles=feeder_tiles(answer.files), facts=facts
    )


def _by_period(answer: BacktestAnswer, level: str) -> Section:
    tables = [
        Table(
            f"{level}-{name}",
            f"Errors by {name[:-1]}. A negative change is better.",
            answer.by_period(name, level),
        )
        for name in ("seasons", "months")
    ]
    return Section(
        level.capitalize(), [_INTERVALS[level]], [tables[0], _months_figure(answer, level), tables[1]]
    )


def _months_figure(answer: BacktestAnswer, level: str) -> Figure:
    table = answer.files.table("months").query(f"level == '{level}'")
    methods = [answer.result, FIRST_MODEL] if level == "homes" else ["feeder", "bottom_up"]
    axes = new_axes("month", f"RMSE, {answer.summary.unit}")
    for method, color, style in zip(
        [*methods, "week_mean"], (BLUE, GREEN, ORANGE), ("-", ":", "--"), strict=True
    ):
        rows = table[table["method"] == method].sort_values("period")
        months = pd.to_datetime(rows["period"])
        axes.plot(months, rows["rmse"], color=color, linestyle=style, marker="o", markersize=4, label=method)
    return finished(f"{level}-by-month", f"The {level}' error in each month.", axes, 3)


def _trainings(answer: BacktestAnswer) -> Section:
    change = f"change in validation RMSE, {answer.summary.unit}"
    table = answer.trainings[["day", "outcome", "clients", "rmse_change"]].rename(
        columns={"rmse_change": change}
    )
    caption = "A new model comes into use only if it is no worse than the one before on the latest readings."
    return Section(
        "Retraining",
        [],
        [Table("trainings", caption, table, {"clients": "{:,}".format, change: "{:+.2g}".format})],
    )


def _bytes(answer: BacktestAnswer) -> Section:
    formats = {"sent": format_bytes, "received": format_bytes, "days": "{:,}".format}
    caption = "A client's mean bytes in each month, with its trainings, and without HTTP's headers."
    return Section("Bytes", [], [Table("bytes", caption, answer.bytes_by_month(), formats)])
