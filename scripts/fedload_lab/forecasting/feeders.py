"""Feeders in the lab, which holds the readings. It makes the sums of the masked protocol directly."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from statistics import median_high

import numpy as np

from fedload.basics import DAY, HOUR, Indices
from fedload.client.forecaster import MAX_DELAY
from fedload.client.handlers.describe import describe
from fedload.client.identity import ClientData
from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.federation.feeder_book import described, homes_by_feeder, spans_of, too_small
from fedload.feeders.differences import differences, slots, to_units
from fedload.feeders.filling import fill_gaps
from fedload.feeders.forecast import FeederForecast, describe_delay, forecast_feeder
from fedload.feeders.load import FeederLoad
from fedload.feeders.orders import Span, given_steps, next_order, summing_days, with_members
from fedload.series.issue_times import IssueTimes
from fedload.series.readings import Readings, read_readings
from fedload_lab.forecasting.request import Warn
from fedload_lab.forecasting.table import Columns, feeder_table

SLACK = 3 * HOUR  # The coming issue time counts as the latest if it is this near.


class LabFeeder:
    def __init__(
        self,
        load: FeederLoad,
        homes: Mapping[str, Readings],
        spans: Mapping[str, Span],
        experiment: Experiment,
    ) -> None:
        self.name, self.spans = load.name, spans
        self.times = IssueTimes(load.timezone, experiment.model.issue_seconds)
        self._empty, self._homes, self._min_group = load, homes, experiment.privacy.min_group

    def load_over(self, days: Sequence[date]) -> FeederLoad:
        """The load that daily sums would have given, had no home been away."""
        nows = [*map(self.times.time, summing_days(days, self.times, self.spans, self._empty.step))]
        return self.load_at([*nows, self.times.target_span(days[-1])[1]])

    def load_at(self, nows: Iterable[int]) -> FeederLoad:
        load, last_days = self._empty, dict[str, Indices]()
        for now in nows:
            load = with_members(load, self.spans, (), now)
            while order := next_order(load, self.spans, now, None, self._min_group):
                filled = {home: fill_gaps(self._homes[home].as_of(now), *order.span) for home in order.homes}
                real = np.sum([each.is_real for each in filled.values()], axis=0)
                is_given, summed = (
                    given_steps(real, len(filled), self._min_group),
                    np.zeros(order.steps, np.int64),
                )
                slot = slots(order.span.start, order.steps, load.step)
                for home, each in filled.items():
                    last_day = (
                        last_days[home] if home in load.in_total else np.zeros(DAY // load.step, np.int64)
                    )
                    sent, last_days[home] = differences(to_units(each.load), slot, is_given, last_day)
                    summed += sent
                load = load.with_sum(order.span.start, summed, real, is_given, order.homes)
                load = load.changed(asked_until=order.span.end)
        return load


def lab_feeders(folders: Mapping[str, Path], experiment: Experiment) -> Iterator[LabFeeder]:
    readings = {client: read_readings(folder) for client, folder in folders.items()}
    meters = {
        client: describe(ClientData(each, "", 0), with_feeder=True).facts()
        for client, each in readings.items()
    }
    for name, homes in homes_by_feeder(meters).items():
        load = described(name, None, homes, experiment)
        yield LabFeeder(load, readings, spans_of(homes, load), experiment)


def next_from_readings(folders: Mapping[str, Path], experiment: Experiment, warn: Warn) -> Columns:
    feeders = list(lab_feeders(folders, experiment))
    if off := sorted(folders.keys() - {home for feeder in feeders for home in feeder.spans}):
        warn(f"On no feeder, and so in no sum: {name_some(off)}.")
    end = median_high(span.end for feeder in feeders for span in feeder.spans.values())
    loads = [feeder.load_at([feeder.times.time(_latest_day(feeder.times, end))]) for feeder in feeders]
    return next_from_sums(loads, end, experiment, warn)


def next_from_sums(loads: Sequence[FeederLoad], end: int, experiment: Experiment, warn: Warn) -> Columns:
    """`end` is when most of the fleet's readings end. It decides the day for all feeders."""
    forecasts: list[FeederForecast] = []
    for load in loads:
        times = IssueTimes(load.timezone, experiment.model.issue_seconds)
        try:
            if len(load.members) < (min_group := experiment.privacy.min_group):
                raise FedloadError(too_small(load.name, len(load.members), min_group))
            forecasts.append(forecast_feeder(load, times, _latest_day(times, end)))
            if delay := describe_delay(forecasts[-1]):
                warn(f"{load.name}: {delay}")
        except FedloadError as error:
            warn(f"{load.name}: No forecast. {error}")
    if not forecasts:
        raise FedloadError("No feeder has a forecast.")
    return feeder_table(forecasts)


def _latest_day(times: IssueTimes, end: int) -> date:
    """As for a client, tomorrow's forecast is due even if the last readings are late."""
    now = time.time() if 0 < time.time() - end <= MAX_DELAY else end
    return times.latest_day(now + SLACK)
