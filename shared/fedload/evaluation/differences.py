"""By how much one error differs from another, and whether that is more than chance."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from fedload.basics import Floats
from fedload.evaluation.naive import NAIVE_FORECASTS

TRIMMED_SHARE = 0.2  # the share of the clients that is trimmed from each end
# A small fleet has too few clients to trim, so each log ratio is also clipped to this far from the median.
MAX_SPREAD = math.log(1.5)


class Difference(NamedTuple):
    """A change in error, as a share of the rival's, with a 95% interval. Negative is better; NaN unknown."""

    change: float
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def from_row(cls, row: Any, prefix: str) -> Self:
        """Reads the columns PREFIX_change, PREFIX_low and PREFIX_high of a table's row."""
        return cls(*(float(row[f"{prefix}_{part}"]) for part in cls._fields))

    @property
    def is_tie(self) -> bool:
        return not (self.high < 0 or self.low > 0)

    def headline(self) -> str:
        if self.is_tie:
            return "Tie"
        return f"{format_share(abs(self.change))} {'better' if self.change < 0 else 'worse'}"

    def sentence(self, subject: str, rival: str) -> str:
        if not self.is_tie:
            low, high = map(format_share, sorted([abs(self.low), abs(self.high)]))
            return f"{subject} is {self.headline()} than {rival}, with a 95% interval of {low} to {high}."
        if math.isnan(self.low):
            return f"{subject} ties with {rival}: there is too little to tell them apart."
        change, low, high = (("+" if value > 0 else "") + format_share(value) for value in self)
        return (
            f"{subject} ties with {rival}: its error differs by {change}, "
            f"and the 95% interval, {low} to {high}, includes zero."
        )


def format_share(share: float) -> str:
    return f"{share:,.1%}" if abs(share) >= 0.001 or not share else f"{share:.3%}"


def typical_difference(errors: Floats, rival: Floats) -> Difference:
    """Compares two tables of positive errors, with a row for each client and a column for each seed.

    The result is the trimmed mean of the clients' log ratios, so a large client weighs no more than a small
    one, and an outlier weighs little. The interval is Yuen's, widened by the spread between seeds.
    """
    if not errors.size:
        return Difference(math.nan)
    ratios = np.log(errors / rival)
    if len(ratios) > 2:
        ratios = ratios.clip(np.median(ratios, axis=0) - MAX_SPREAD, np.median(ratios, axis=0) + MAX_SPREAD)
    (clients, seeds), by_client = ratios.shape, np.sort(ratios.mean(axis=1))
    cut = int(TRIMMED_SHARE * clients)
    kept = by_client[cut : clients - cut]
    if len(kept) < 2:
        return Difference(math.expm1(kept.mean()))
    winsorized = by_client.clip(kept[0], kept[-1])
    variances = [(winsorized.var() * clients / (len(kept) * (len(kept) - 1)), len(kept) - 1)]
    if seeds > 1:
        variances.append((trimmed_mean(ratios).var(ddof=1) / seeds, seeds - 1))
    return _with_interval(kept.mean(), variances)


def naive_differences(sums: Mapping[str, float]) -> dict[str, Difference]:
    """How federation does against each naive forecast, from the sums of `fleet.fleet_numbers`."""
    clients = round(sums["clients"])
    return {
        name: difference_from_sums(clients, sums[f"{name}.log_ratio"], sums[f"{name}.log_ratio_squared"])
        for name in NAIVE_FORECASTS
        if f"{name}.rmse" in sums
    }


def difference_from_sums(clients: int, total: float, squares: float) -> Difference:
    """The mean of the clients' log ratios, from their sum and the sum of their squares."""
    variance = np.float64(max(squares - total**2 / clients, 0) / (clients - 1))
    return _with_interval(total / clients, [(variance / clients, clients - 1)])


def mean_interval(differences: Floats) -> tuple[float, float]:
    """The 95% interval of the mean of a table of clients by seeds. Both count as random samples."""
    means = [each for each in (differences.mean(axis=1), differences.mean(axis=0)) if len(each) > 1]
    if not means:
        return math.nan, math.nan
    half_width = _half_width([(each.var(ddof=1) / len(each), len(each) - 1) for each in means])
    return differences.mean() - half_width, differences.mean() + half_width


def sampling_margin(values: Collection[float], sampled_share: float) -> float | None:
    """Half the width of the 95% interval of a fleet's mean, from a random sample of that share of it."""
    if (count := len(values)) < 2:
        return None
    return _half_width([(np.var(list(values), ddof=1) / count * (1 - sampled_share), count - 1)])


def trimmed_mean(table: Floats) -> Floats:
    """The trimmed mean of each column."""
    cut = int(TRIMMED_SHARE * len(table))
    means: Floats = np.sort(table, axis=0)[cut : len(table) - cut].mean(axis=0)
    return means


def difference_over_days(squares: Floats, rival: Floats) -> Difference:
    """Compares two RMSEs of one series, from each day's sum of squared errors. Each day is a sample."""
    if not (squares.any() and rival.any()):
        return Difference(math.nan)
    center, days = math.log(squares.sum() / rival.sum()) / 2, len(squares)
    if days < 2:
        return Difference(math.expm1(center))
    influence = (squares / squares.mean() - rival / rival.mean()) / 2  # the delta method
    return _with_interval(center, [(influence.var(ddof=1) / days, days - 1)])


def _with_interval(center: float, variances: list[tuple[np.floating, int]]) -> Difference:
    """Converts a log ratio and its variances to a relative change with its interval."""
    half_width = _half_width(variances)
    return Difference(*map(math.expm1, (center, center - half_width, center + half_width)))


def _half_width(variances: list[tuple[np.floating, int]]) -> float:
    """The half-width of Student's 95% interval. Each part of the variance has its degrees of freedom."""
    from scipy.special import stdtrit  # SciPy is imported late, since that takes 0.1 s.

    if not (variance := sum(part for part, _ in variances)):
        return 0
    # This is Satterthwaite's approximation.
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in variances)
    return float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
