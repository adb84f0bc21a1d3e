"""A backtest's conclusions and tables, which the terminal and the report both show."""

from functools import cached_property

import pandas as pd

from fedload.errors import name_some
from fedload.evaluation.differences import Difference
from fedload.evaluation.fleet import federated_result
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.protocol.round_log import format_bytes
from fedload_lab.analysis.feeders import METRICS_TABLE, feeder_sentences
from fedload_lab.backtests.folder import BacktestFolder
from fedload_lab.backtests.periods import FIRST_MODEL, WHOLE

MONTH_DAYS = 30


class BacktestAnswer:
    def __init__(self, folder: BacktestFolder) -> None:
        self.summary, self.files = folder.complete_summary(), folder.files
        self.result = federated_result(set(self.files.table("metrics")["method"]))
        self.days, self.trainings = self.files.table("days"), self.files.table("trainings")

    def sentences(self, *, is_shared: bool = False) -> list[str]:
        summary, whole = self.summary, self._whole
        naive = max(NAIVE_FORECASTS, key=lambda name: whole["result_change"][name])
        issue, rmse = self.files.settings()["model"]["issue"], whole["rmse"][self.result]
        sentences = [
            f"A forecast was issued at {issue} on each day from {summary.start} to {summary.final_day}. "
            f"It was scored for {whole['count'][self.result]:,} of {summary.clients:,} clients.",
            f"Federation ({self.result}) has a mean RMSE of {rmse:,.4g} {summary.unit}.",
            Difference.from_row(whole.loc[naive], "result").sentence(
                "It", f"the best naive forecast ({naive})"
            ),
            self._describe_trainings(),
        ]
        if len(self.trainings) > 1:
            rival = "keeping the first model"
            sentences.append(
                Difference.from_row(whole.loc[FIRST_MODEL], "result").sentence(
                    f"Retraining every {summary.retrain}", rival
                )
            )
        sent, received = (
            self._per_client(f"bytes_{way}").sum() / len(self.days) * MONTH_DAYS for way in ("up", "down")
        )
        sentences.append(
            f"In {MONTH_DAYS} days a client sends {format_bytes(sent)} "
            f"and receives {format_bytes(received)}, without HTTP's headers."
        )
        if self.files.has_table(METRICS_TABLE) and not is_shared:
            sentences += feeder_sentences(self.files.table(METRICS_TABLE))
        return sentences + self._troubles(is_shared)

    def by_period(self, name: str, level: str) -> pd.DataFrame:
        """A row of text for each month or season, for the homes or the feeders."""
        table, result = self.files.table(name), self.result if level == "homes" else "feeder"
        rivals = ["week_mean", FIRST_MODEL if level == "homes" else "bottom_up"]
        rows = []
        for period, methods in table[table["level"] == level].groupby("period", sort=False):
            by_method = methods.set_index("method")
            own = by_method.loc[result]
            row = {name[:-1]: period, f"RMSE, {self.summary.unit}": _with_interval(own, "rmse", "{:,.4g}")}
            for rival in (each for each in rivals if each in by_method.index):
                row[f"against {rival}"] = _with_interval(by_method.loc[rival], "result", "{:+.1%}")
            rows.append(
                row | ({"in band": f"{own['coverage']:.1f}%"} if pd.notna(own.get("coverage")) else {})
            )
        return pd.DataFrame(rows).fillna("")

    def bytes_by_month(self) -> pd.DataFrame:
        ways = {"sent": "bytes_up", "received": "bytes_down"}
        table = pd.DataFrame({label: self._per_client(column) for label, column in ways.items()})
        days = self.days.groupby(self.days["day"].str[:7]).size()
        return table.assign(days=days).rename_axis("month").reset_index()

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return (
            self.files.table("seasons").query(f"level == 'homes' and period == '{WHOLE}'").set_index("method")
        )

    def _per_client(self, column: str) -> "pd.Series[float]":
        """The mean bytes of the clients that were enrolled on each day, added up by month."""
        both = (
            pd.concat([self.days[["day", column]], self.trainings[["day", column]]])
            .groupby("day")[column]
            .sum()
        )
        each = both / self.days.set_index("day")["clients"]
        return each.groupby(each.index.str[:7]).sum()

    def _describe_trainings(self) -> str:
        counts = self.trainings["outcome"][1:].value_counts()
        if counts.empty:
            return "The model was trained once, since the backtest ended before a retraining was due."
        return (
            f"Of {counts.sum():,} retrainings, {counts.get('in use', 0):,} replaced the model in use, "
            f"{counts.get('no better', 0):,} were no better, and {counts.get('failed', 0):,} failed."
        )

    def _troubles(self, is_shared: bool) -> list[str]:
        errors = self.trainings["error"].dropna()
        sentences = (
            [f"The first failed training says: {errors.iloc[0]}"] if len(errors) and not is_shared else []
        )
        if missed := int((self.days["clients"] - self.days["forecasts"]).sum()):
            sentences.append(
                f"On {missed:,} client-days there was no forecast, for an absence or too few readings."
            )
        if len(troubled := self.days.dropna(subset="problems")):
            first = "" if is_shared else f" The first says: {troubled['problems'].iloc[0]}"
            sentences.append(f"These days had a problem: {name_some(list(troubled['day']))}.{first}")
        return sentences


def _with_interval(row: "pd.Series[float] | pd.DataFrame", prefix: str, form: str) -> str:
    middle = row["rmse" if prefix == "rmse" else "result_change"]
    low, high = row[f"{prefix}_low"], row[f"{prefix}_high"]
    return form.format(middle) + (
        "" if pd.isna(low) is True else f" ({form.format(low)} to {form.format(high)})"
    )
