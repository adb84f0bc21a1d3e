"""By how much one error differs from another, and whether that is more than chance."""

import math
from typing import NamedTuple

import numpy as np

from fedload.basics import Floats

TRIMMED_SHARE = 0.2  # of the clients, at either end
# A small fleet has nobody to trim, so no client's ratio counts as further than this from the median one.
MAX_SPREAD = math.log(1.5)


class Difference(NamedTuple):
    """As a share of the rival's error, with a 95% interval. Below zero is better. NaN is unknown."""

    change: float
    low: float = math.nan
    high: float = math.nan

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
    """For two tables of errors above zero, with a row for each client and a column for each seed.

    It is the trimmed mean of the clients' log ratios. So size gives a client no more say, and an odd client
    has little. The interval is Yuen's, widened by the spread between seeds.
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


def mean_interval(differences: Floats) -> tuple[float, float]:
    """95%, for the plain mean of a table of clients by seeds. Both are samples."""
    means = [each for each in (differences.mean(axis=1), differences.mean(axis=0)) if len(each) > 1]
    if not means:
        return math.nan, math.nan
    reach = _reach([(each.var(ddof=1) / len(each), len(each) - 1) for each in means])
    return differences.mean() - reach, differences.mean() + reach


def trimmed_mean(table: Floats) -> Floats:
    """Of each column."""
    cut = int(TRIMMED_SHARE * len(table))
    means: Floats = np.sort(table, axis=0)[cut : len(table) - cut].mean(axis=0)
    return means


def difference_over_days(squares: Floats, rival: Floats) -> Difference:
    """Of the RMSE of one series, from each day's sum of squared errors. The days are the samples."""
    if not (squares.any() and rival.any()):
        return Difference(math.nan)
    center, days = math.log(squares.sum() / rival.sum()) / 2, len(squares)
    if days < 2:
        return Difference(math.expm1(center))
    influence = (squares / squares.mean() - rival / rival.mean()) / 2  # the delta method
    return _with_interval(center, [(influence.var(ddof=1) / days, days - 1)])


def _with_interval(center: float, variances: list[tuple[np.floating, int]]) -> Difference:
    """From a log ratio."""
    reach = _reach(variances)
    return Difference(*map(math.expm1, (center, center - reach, center + reach)))


def _reach(variances: list[tuple[np.floating, int]]) -> float:
    """Half of Student's 95% interval. Each part of the variance comes with its degrees of freedom."""
    from scipy.special import stdtrit  # a tenth of a second, so only when asked

    if not (variance := sum(part for part, _ in variances)):
        return 0
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in variances)  # Satterthwaite's
    return float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
