"""Differential privacy for a home's update: choosing the noise, and adding one client's share of it."""

import math

import numpy as np

from fedload.basics import Floats, Indices
from fedload.errors import FedloadError
from fedload.experiment.schema import PrivacySettings
from fedload.privacy.accountant import cost_of, epsilon_of
from fedload.privacy.vectors import round_at_random
from fedload.protocol.masking import MAX_VARIANCE, Noise

_MAX_UNITS = 2**20
_MAX_USEFUL_NOISE = 1  # Noise that is longer than the clip drowns much of what a round learns.
_HEADROOM = 10  # A sum wraps only if its noise is this many standard deviations from zero.


def calibrate(settings: PrivacySettings, rounds: int, length: int, cohort: int, survivors: int) -> Noise:
    """The least noise that keeps a home within `settings.epsilon`, even if it joins every round."""

    def noise(units: int, variance: int) -> Noise:
        shape = {"length": length, "survivors": survivors, "is_repeatable": settings.repeatable}
        return Noise(clip=settings.clip, units=units, variance=variance, **shape)

    def is_enough(units: int, variance: int) -> bool:
        return epsilon_of(rounds * cost_of(noise(units, variance)), settings.delta) <= settings.epsilon

    units = _MAX_UNITS
    while units:
        too_little, enough = 0, MAX_VARIANCE
        if is_enough(units, enough):
            while enough - too_little > 1:
                middle = (too_little + enough) // 2
                too_little, enough = (too_little, middle) if is_enough(units, middle) else (middle, enough)
            if cohort * (units + 1) + _HEADROOM * math.sqrt(cohort * enough) < 2**31:
                return noise(units, enough)
        units //= 2
    raise FedloadError(
        f"No noise reaches privacy.epsilon = {settings.epsilon:g}. Raise it, or privacy.delta."
    )


def clip_to_units(change: Floats, noise: Noise, rounding: np.random.Generator) -> Indices:
    """Shortens the change to a length of at most `noise.clip`, which becomes `noise.units` whole units."""
    change = change.astype(np.float64)
    return round_at_random(change * noise.units / max(math.sqrt(np.sum(change**2)), noise.clip), rounding)


def draw_noise(noise: Noise, random: np.random.Generator) -> Indices:
    """Skellam noise is the difference of two Poisson draws. A sum of such noise is Skellam noise again."""
    first, second = random.poisson(noise.variance / 2, (2, noise.length))
    difference: Indices = first - second
    return difference


def relative_noise(noise: Noise, cohort: int) -> float:
    """The length of the noise in a round's mean update, as a multiple of the clip."""
    return math.sqrt(noise.length * noise.variance / cohort) / noise.units


def step_size(noise: Noise, cohort: int, max_noise: float) -> float:
    """The factor that shortens a round's mean update until its noise is at most `max_noise` clips long."""
    return min(max_noise / relative_noise(noise, cohort), 1) if max_noise else 1


def describe_noise(noise: Noise, cohort: int) -> str:
    share = relative_noise(noise, cohort)
    size = (
        f"With {cohort:,} clients in a round, the noise is {share:.2g} times as long as the longest update."
    )
    if share <= _MAX_USEFUL_NOISE:
        return size
    needed = math.ceil(cohort * share / _MAX_USEFUL_NOISE)
    return (
        f"{size} The fleet is too small for this epsilon, so expect a poor global model. It would take about "
        f"{needed:,} clients, or else a larger privacy.epsilon, fewer rounds or fewer weights."
    )
