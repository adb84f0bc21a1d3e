"""Which clock a home follows when daylight saving begins or ends.

People follow the local clock, but the timer of a storage heater or a boiler often stays on standard time,
which runs with UTC. For some weeks after a change, the two clocks give different usual loads. The readings
then show which one is right.
"""

import numpy as np

from fedload.basics import DAY, Floats, Mask
from fedload.series.layout import Layout
from fedload.series.trailing import trailing_mean

# What the training period showed counts as much as this many days of new readings. So a timer that was seen
# in spring is followed from the first night in autumn, and one that has been reset is soon given up.
PRIOR_DAYS = 3


def clock_evidence(power: Floats, usual_by_local: Floats, usual_by_utc: Floats, level: Floats) -> Floats:
    """How much closer each reading lies to the usual load by UTC. It is NaN where the clocks agree."""
    gain = ((power - usual_by_local) ** 2 - (power - usual_by_utc) ** 2) / level**2
    return np.where(usual_by_local != usual_by_utc, gain, np.nan)


def training_evidence(evidence: Floats) -> tuple[float, float]:
    """The mean evidence for a step, in the form of an entry of the scaling."""
    known = evidence[~np.isnan(evidence)]
    return float(known.mean()) if known.size else 0.0, 1.0


def follows_utc(evidence: Floats, prior: tuple[float, float] | None, layout: Layout) -> Mask:
    """For each origin, whether earlier days should be looked up by UTC."""
    seen = trailing_mean(np.nan_to_num(evidence), layout.lookback)
    total = np.nan_to_num(seen) * np.minimum(np.arange(len(seen)), layout.lookback)
    follows: Mask = total + (prior[0] if prior else 0) * PRIOR_DAYS * DAY / layout.step > 0
    return follows
