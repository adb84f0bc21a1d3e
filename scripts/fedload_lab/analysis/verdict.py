"""A run's conclusions as sentences, which the terminal, the report and a sweep all print."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from fedload.basics import DAY, HOUR, Role
from fedload.evaluation.differences import Difference, sampling_margin, typical_difference
from fedload.evaluation.fleet import federated_result
from fedload.evaluation.naive import NAIVE_FORECASTS
from fedload.series.times import format_duration
from fedload_lab.analysis.formatting import format_number, unit_of
from fedload_lab.runs.folder import RunFolder

NAIVE = "a naive forecast"
# What could be done without federation, and the methods of each kind.
RIVALS = {
    NAIVE: list(NAIVE_FORECASTS),
    "training alone": ["local"],
    "pooling the readings": ["pooled", "pooled_trees"],
    "a pretrained model": ["pretrained"],
}


def forecast_task(run: RunFolder) -> str:
    """What was forecast. Only runs with the same task can be ranked."""
    layout = run.plan().recipe.layout
    step, seconds = format_duration(layout.step), layout.horizon * layout.step
    length = f"{seconds // HOUR}h" if seconds == DAY else format_duration(seconds)
    if run.complete_summary().is_estimate:
        task = f"each {step} of power, estimated from the weather measured in it, which is no forecast"
    elif layout.issue is not None:
        task = f"the next calendar day of power in steps of {step}, issued at {layout.issue_name} local time"
    else:
        task = f"the next {length} of power" + f" in steps of {step}" * (layout.horizon > 1)
        task += ", issued at local midnight" if layout.at_midnight else ", issued at every step"
    return task + f", where {layout.daylight} is above zero" * bool(layout.daylight)


class Rival(NamedTuple):
    """The strongest method of one kind, and how federation does against it."""

    name: str  # its name in a sentence, with its method and its mean error
    difference: Difference


@dataclass(frozen=True)
class Verdict:
    """The conclusions from complete runs that differ only in their seeds."""

    runs: Sequence[RunFolder]
    metric: str = "rmse"
    role: Role | None = None

    def sentences(self) -> list[str]:
        comparisons = [rival.difference.sentence("Federation", rival.name) for rival in self.rivals.values()]
        how = "These differences are the typical client's. A large client has no more say than a small one."
        return [
            self._scope(),
            f"Federation ({self.result}) has a mean {self.metric.upper()} of {self._shown(self.result)}.",
            *self._over_the_fleet(),
            *comparisons,
            *[how] * bool(comparisons),
            *self._naive_wins(),
            *self._losing_stages(),
            *([] if self.role else [self._summed_load()]),
        ]

    @cached_property
    def errors(self) -> pd.DataFrame:
        """A row for each client and seed, and a column for each method."""
        tables = (run.table("metrics").assign(seed=run.settings()["seed"]) for run in self.runs)
        scores = pd.concat(tables)
        scores = scores[scores["role"] == self.role] if self.role else scores
        return scores.pivot(index=["client", "seed"], columns="method", values=self.metric)

    @property
    def result(self) -> str:
        return federated_result(self.errors.columns)

    @cached_property
    def rivals(self) -> dict[str, Rival]:
        """The strongest rival of each kind that the runs have."""
        # An error of zero means that the meter is constant. A ratio says nothing there, so it is left out.
        usable = self.errors[(self.errors > 0).all(axis=1)]
        by_seed = {method: usable[method].unstack("seed").dropna().to_numpy() for method in usable}
        rivals = {}
        for kind, methods in RIVALS.items():
            differences = {
                name: typical_difference(by_seed[self.result], by_seed[name])
                for name in methods
                if name in by_seed
            }
            if differences:
                method = max(differences, key=lambda name: differences[name].change)
                title = self._naive_title() if kind == NAIVE else kind
                rivals[kind] = Rival(f"{title} ({method}, {self._shown(method)})", differences[method])
        return rivals

    @property
    def _naive(self) -> list[str]:
        return [name for name in NAIVE_FORECASTS if name in self.errors]

    def _naive_title(self) -> str:
        if len(self._naive) == len(NAIVE_FORECASTS):
            return "the best naive forecast"
        if len(self._naive) == 1:
            return "the one naive forecast that ran"
        return "the stronger of the two naive forecasts that ran"

    def _scope(self) -> str:
        summary = self.runs[0].complete_summary()
        scored = self.errors[self.result].dropna().index.get_level_values("client").nunique()
        fleet = list(summary.roles.values()).count(self.role) if self.role else len(summary.roles)
        clients = f"{scored:,} of {fleet:,} {self.role}ing" if self.role else ""
        clients = clients or f"{scored:,} of {fleet + len(summary.left_out):,}"
        clients += " sampled" * bool(summary.sample)
        seeds = f" and {len(self.runs)} seeds" * (len(self.runs) > 1)
        start, end = summary.periods.test[:10], summary.periods.end[:10]
        return (
            f"The task was {forecast_task(self.runs[0])}. "
            f"It was scored for {clients} clients{seeds}, from {start} to {end}."
        )

    def _over_the_fleet(self) -> list[str]:
        """In a sampled run, the mean is only an estimate."""
        summary = self.runs[0].complete_summary()
        if not summary.sample:
            return []
        errors = self.errors[self.result].groupby("client").mean().dropna()
        margin = sampling_margin(errors.tolist(), len(summary.data_hashes) / summary.sample.fleet)
        if margin is None:
            return []
        low, high = (format_number(errors.mean() + side * margin, errors.mean()) for side in (-1, 1))
        return [f"Over the whole fleet, that mean has a 95% interval of {low} to {high}."]

    def _naive_wins(self) -> list[str]:
        if not self._naive:
            return ["No naive forecast ran."]
        by_client = self.errors.groupby("client").mean().dropna(subset=self.result)
        wins = (by_client[self._naive].min(axis=1) < by_client[self.result]).sum()
        return [f"A naive forecast beats federation for {wins:,} of {len(by_client):,} clients."]

    def _losing_stages(self) -> list[str]:
        """A client's own last step can hide a model that is broken."""
        means = self.errors.mean()
        stages = [name for name in ("global", "cluster", "personal") if name in means and name != self.result]
        losing = [
            f"{name} ({self._shown(name)})" for name in stages if means[name] > means[self._naive].min()
        ]
        sentence = f"A naive forecast has a lower mean error than {' and '.join(losing)}."
        return [sentence] if losing else []

    def _summed_load(self) -> str:
        if any(run.complete_summary().server for run in self.runs):
            return "The summed load was not scored, since the forecasts stay on the devices."
        sums = pd.concat(run.table("feeder") for run in self.runs).groupby("method").mean()
        summary = self.runs[0].complete_summary()
        unit, ours = summary.unit, sums["rmse"][self.result]
        clients = "the sample" if summary.sample else "all clients"
        figures = (
            f"On the summed load of {clients}, federation has an RMSE of {format_number(ours, ours)} {unit}"
        )
        if not self._naive:
            return f"{figures}."
        method = str(sums["rmse"][self._naive].idxmin())
        figures += f", and {method} has {format_number(sums['rmse'][method], ours)} {unit}."
        # Format 1 of the run folder has no interval, so only the figures are given.
        if "result_change" not in sums:
            return figures
        difference = Difference.from_row(sums.loc[method], "result")
        return f"{figures} {difference.sentence('On that sum, federation', method)}"

    def _shown(self, method: str) -> str:
        means = self.errors.mean()
        if math.isnan(means[method]):
            return "no value"
        unit = unit_of(self.metric, self.runs[0].complete_summary().unit)
        return f"{format_number(means[method], means[self.result])} {unit}".strip()
