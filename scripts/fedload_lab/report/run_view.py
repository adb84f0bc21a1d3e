"""A complete run as a report may show it: whole or, to share, without what would identify a client."""

import random
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from fedload.evaluation.fleet import federated_result
from fedload.experiment.choices import RULES, table_of
from fedload.experiment.schema import BUNDLED_DATA
from fedload.files import spreadsheet_text
from fedload.protocol.round_log import RoundLog
from fedload.user_code import split_user_name
from fedload_lab.analysis.formatting import format_number
from fedload_lab.report.parts import Format
from fedload_lab.runs.folder import RunFolder
from fedload_lab.runs.summary import CompleteSummary

WITHHELD = "withheld"


@dataclass(frozen=True)
class RunView:
    folder: RunFolder
    is_shared: bool

    @cached_property
    def summary(self) -> CompleteSummary:
        return self.folder.complete_summary()

    @cached_property
    def rounds(self) -> list[RoundLog]:
        return self.folder.rounds()

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """The metrics with the clients' real ids, which the file may have escaped for spreadsheets."""
        table = self.folder.table("metrics")
        return table.assign(
            client=table["client"].map({spreadsheet_text(id): id for id in self.summary.roles})
        )

    @cached_property
    def names(self) -> dict[str, str]:
        """Each client's label, in display order. A shared report numbers them by error, to hide their ids."""
        ids = list(dict.fromkeys([*self.summary.participants, *self.summary.left_out]))
        if not self.is_shared:
            return {id: id for id in ids}
        if not self.summary.has_client_scores:  # With no errors to go by, the order is random.
            return {id: f"client {number}" for number, id in enumerate(random.sample(ids, len(ids)), 1)}
        errors = self.errors_by_client[self.result].reindex(ids).sort_values(kind="stable")
        return {id: f"client {number}" for number, id in enumerate(errors.index, 1)}

    @cached_property
    def errors_by_client(self) -> pd.DataFrame:
        return self.metrics.pivot_table("rmse", "client", "method", sort=False)

    @cached_property
    def errors(self) -> dict[str, float]:
        """Each method's mean test RMSE."""
        return {str(method): error for method, error in self.errors_by_client.mean().items()}

    @property
    def unit(self) -> str:
        return str(self.summary.unit)

    @property
    def result(self) -> str:
        return federated_result(self.errors)

    @property
    def bytes_a_client(self) -> float:
        return float(self.summary.bytes.total / len(self.summary.participants))

    @property
    def in_unit(self) -> Format:
        return lambda value: format_number(value, self.errors[self.result])

    @cached_property
    def settings(self) -> dict[str, Any]:
        settings = self.folder.settings()
        if self.is_shared:
            data, model = settings["data"], settings["model"]
            data["path"] = data["path"] if data["path"] == BUNDLED_DATA else WITHHELD
            model["start_from"] = model["start_from"] and WITHHELD
            data["source"] = data["source"] and WITHHELD
            training = settings["training"]
            for table, key in (model, "name"), *((training, key) for key in ("trainer", "loss", "selection")):
                if split_user_name(table.get(key, "")):
                    table[key] = WITHHELD
            settings.pop("options", None)
            if not re.fullmatch(
                r"amazon/[\w.-]+", settings.get("pretrained", {}).get("model", "amazon/none")
            ):
                settings["pretrained"]["model"] = WITHHELD
            settings["aggregation"] = _without_own_rules(settings["aggregation"])
            with_ids = [(data, "clients"), (data, "test_clients"), (settings["clustering"], "late_joiners")]
            with_ids += [(settings["faults"], "away"), (settings.get("feeders", {}), "ratings")]
            for table, key in [*with_ids, (settings["links"], "by_client")]:
                if table.get(key) and isinstance(table[key], list):
                    table[key] = f"{len(table[key])} {WITHHELD}"
        return settings


def _without_own_rules(aggregation: dict[str, Any]) -> dict[str, Any]:
    """Withholds the name and non-numeric settings of a user's own rule, since they could reveal anything."""
    shared = {name: table for name, table in aggregation.items() if name in RULES}
    if (rule := aggregation["rule"]) in RULES:
        return {"rule": rule} | shared
    own = aggregation.get(table_of(rule), {})
    numbers = {key: value if isinstance(value, int | float) else WITHHELD for key, value in own.items()}
    return {"rule": WITHHELD, WITHHELD: numbers} | {
        name: shared[name] for name in shared if name != table_of(rule)
    }
