"""`local` for a new meter, which trains again whenever its history has doubled."""

from collections.abc import Iterator
from itertools import count, pairwise, takewhile

import numpy as np

from fedload.basics import DAY, Floats
from fedload.client.adaptation import forecast_with
from fedload.client.learner import Learner
from fedload.series.windows import Windows
from fedload_lab.baselines.context import BaselineContext
from fedload_lab.baselines.networks import train_local


def retrained_forecasts(context: BaselineContext, learner: Learner, client: str, first: Floats) -> Floats:
    """The test forecasts. `first` holds those of the model that was trained before the test period."""
    windows, forecasts = learner.windows, first.copy()
    origins, layout = windows.origins("test"), windows.layout
    times = windows.readings.times(origins)
    for now, until in pairwise([*_retraining_times(windows), layout.span("test")[1]]):
        if (rows := np.flatnonzero((now <= times) & (times < until))).size:
            # With no validation period, `train_local` holds out the last quarter of the history.
            grown = Learner(learner.runtime, windows.split_at((layout.boundaries[0], now, now, now)))
            weights = train_local(context, grown, client)
            forecasts[rows] = forecast_with(grown, weights, origins[rows], context.is_adaptive)
    return forecasts


def _retraining_times(windows: Windows) -> Iterator[int]:
    connected, (start, end) = windows.layout.boundaries[0], windows.layout.span("test")
    first_age = max(2 * (start - connected), DAY)
    return takewhile(lambda time: time < end, (connected + first_age * 2**doublings for doublings in count()))
