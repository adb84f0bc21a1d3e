"""A sweep's one table: each setting and method, paired with a reference by client and seed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedload.errors import FedloadError
from fedload.evaluation.differences import mean_interval
from fedload.evaluation.fleet import federated_result
from fedload.hashing import sha256
from fedload_lab.analysis.formatting import unit_of
from fedload_lab.analysis.verdict import Verdict, forecast_task
from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.folder import Focus
from fedload_lab.sweeps.grid import Cell
from fedload_lab.sweeps.ranking import rank_settings

_MUST_OVERLAP = {
    "task": "forecast different things",
    "period": "are tested on different periods",
    "client": "share no client",
    "seed": "share no seed. Run both with the same seeds",
}


class Comparison(NamedTuple):
    table: pd.DataFrame
    measure: str  # the metric, with its unit and the clients that it covers
    reference: str
    leading: list[str]  # the setting with the lowest validation error, or all if they cannot be ranked
    ranking: list[str]  # the ranking as sentences; empty if there is only one setting
    unpaired: list[str]  # sentences on why some rows have no difference


def verdicts_by_setting(cells: Sequence[Cell], runs: Sequence[RunFolder], focus: Focus) -> dict[str, Verdict]:
    groups: dict[str, list[RunFolder]] = {}
    for cell, run in zip(cells, runs, strict=True):
        groups.setdefault(cell.setting, []).append(run)
    return {setting: Verdict(group, focus.metric, focus.role) for setting, group in groups.items()}


def gather_scores(cells: Sequence[Cell], runs: Sequence[RunFolder], table: str) -> pd.DataFrame:
    parts = []
    for (setting, experiment, _), run in zip(cells, runs, strict=True):
        summary = run.complete_summary()
        periods = summary.periods
        period = f"{periods.test} {periods.end}"
        if table == "validation":
            period = f"{periods.validation} {periods.test} {experiment.data.test_history}"
        facts = {"unit": summary.unit, "task": forecast_task(run), "period": period}
        facts["readings"] = sha256(str(summary.data_hashes).encode())
        parts.append(run.table(table).assign(setting=setting, seed=experiment.seed, **facts))
    return pd.concat(parts, ignore_index=True)


def compare_runs(cells: Sequence[Cell], runs: Sequence[RunFolder], focus: Focus) -> Comparison:
    test, validation = (gather_scores(cells, runs, table) for table in ("metrics", "validation"))
    if focus.role:
        test, validation = test[test["role"] == focus.role], validation[validation["role"] == focus.role]
        if test.empty:
            raise FedloadError(f"No {focus.role}ing client was scored.")
    return compare(test, validation, focus.against, focus.metric)


def compare(
    test: pd.DataFrame, validation: pd.DataFrame, against: str | None, metric: str = "rmse"
) -> Comparison:
    """Compares with `against` in the same setting, or else with the same method in the first setting.

    If there is only one setting, its methods are compared with its federated result.
    """
    first = str(test["setting"].iloc[0])
    errors = {
        key: group.set_index(["client", "task", "period", "seed"])[metric]
        for key, group in test.groupby(["setting", "method"], sort=False)
    }
    on_validation = validation.groupby(["setting", "method"])[metric].mean()
    results = {
        str(setting): federated_result(set(part))
        for setting, part in test.groupby("setting", sort=False)["method"]
    }
    rows, against = [], against or (results[first] if len(results) == 1 else None)
    for (setting, method), error in errors.items():
        reference = (setting, against) if against else (first, method)
        if against and reference not in errors:
            raise FedloadError(f"The runs with {setting} have no method {against!r} to compare against.")
        row = {
            "setting": setting,
            "method": method,
            "validation": on_validation.get((setting, method), np.nan),
            "test": error.mean(),
            "spread": error.groupby("seed").mean().std(),
        }
        is_paired = reference in errors and reference != (setting, method)
        rows.append(row | _paired(error, errors[reference]) if is_paired else row)
    columns = [
        "setting",
        "method",
        "validation",
        "test",
        "difference",
        "low",
        "high",
        "change",
        "worse",
        "spread",
    ]
    reference_name = f"{against} in the same setting" if against else f"the same method with {first}"
    federated = validation[validation["method"] == validation["setting"].map(results)]
    unit = f" in {symbol}" if (symbol := unit_of(metric, test["unit"].iloc[0])) else ""
    clients = f"the {test['role'].iloc[0]}ing" if test["role"].nunique() == 1 else "all"
    return Comparison(
        pd.DataFrame(rows, columns=columns),
        f"{metric.upper()}{unit} of {clients} clients",
        reference_name,
        *rank_settings(federated, list(results), metric),
        [] if against else list(_why_unpaired(test, first)),
    )


def _why_unpaired(test: pd.DataFrame, first: str) -> Iterator[str]:
    reference = test[test["setting"] == first]
    for setting, rows in test[test["setting"] != first].groupby("setting", sort=False):
        if causes := [
            cause for key, cause in _MUST_OVERLAP.items() if not rows[key].isin(reference[key]).any()
        ]:
            yield f"{setting} is not paired with {first}, since they {causes[0]}."
        elif lacking := rows["method"][~rows["method"].isin(reference["method"])].unique().tolist():
            yield f"{setting} has {', '.join(lacking)}, and {first} has no such method to pair with."


def _paired(error: pd.Series, reference: pd.Series) -> dict[str, float]:
    # There is a row for each client, and a column for each seed, that both were scored for on one period.
    differences = (error - reference).dropna().unstack("seed").dropna()
    if differences.empty:
        return {}
    values = differences.to_numpy()
    low, high = mean_interval(values)
    usual = reference.unstack("seed").loc[differences.index, differences.columns].to_numpy().mean()
    return {
        "difference": values.mean(),
        "low": low,
        "high": high,
        "change": values.mean() / usual if usual else np.nan,
        "worse": (values.mean(axis=1) > 0).mean(),
    }
