"""How much privacy a home has spent, by Renyi differential privacy (Mironov, 2017).

A *cost* holds a bound for each of `ORDERS`. The costs of several releases add up.
"""

import math

import numpy as np

from fedload.basics import Floats
from fedload.protocol.masking import Noise

ORDERS = np.array([*range(2, 64), 128, 256, 512, 1024], float)  # The bound below needs whole orders.


def skellam_cost(variance: float, l2_sensitivity: float, l1_sensitivity: float) -> Floats:
    """One release with Skellam noise (Agarwal, Kairouz and Liu, 2021). All arguments are in integer units."""
    beyond_gaussian = np.minimum(
        ((2 * ORDERS - 1) * l2_sensitivity**2 + 6 * l1_sensitivity) / (4 * variance**2),
        3 * l1_sensitivity / (2 * variance),
    )
    cost: Floats = ORDERS * l2_sensitivity**2 / (2 * variance) + beyond_gaussian
    return cost


def cost_of(noise: Noise) -> Floats:
    """The cost of one sum to each home in it, if no more than the fewest survivors add their noise."""
    # Rounding moves each value by less than 1. The extra unit covers the float error of the clipping.
    l2 = noise.units + math.sqrt(noise.length) + 1
    return skellam_cost(noise.variance * noise.survivors, l2, min(math.sqrt(noise.length) * l2, l2**2))


def epsilon_of(cost: Floats, delta: float) -> float:
    """The conversion is that of Canonne, Kamath and Steinke (2020)."""
    if not cost.any():
        return 0.0
    return max(float(np.min(cost + np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1))), 0.0)
