"""Which homes are on a feeder, and which steps they are asked to add up next."""

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from fedload.basics import DAY, Document, Indices, Mask
from fedload.feeders.load import HISTORY, FeederLoad
from fedload.series.issue_times import IssueTimes

MAX_SILENCE = 14 * DAY  # A home whose readings ended longer ago than this has left its feeder.
MAX_STEPS = 7000  # A longer span is split, so that a home's vector fits in one report.
# A step is summed once this share of the homes has it. Homes that lag far behind most are not waited for.
WAITED_FOR, MAX_LAG = 0.8, 3 * DAY


class Span(NamedTuple):
    start: int
    end: int


class SumOrder(Document):
    feeder: str
    homes: tuple[str, ...]
    step: int
    span: Span
    ahead: Span | None = None  # the times for which the homes' own forecasts are summed too
    is_last: bool  # false if more steps are ready than one sum can take

    @property
    def steps(self) -> int:
        return (self.span.end - self.span.start) // self.step

    @property
    def steps_ahead(self) -> int:
        return (self.ahead.end - self.ahead.start) // self.step if self.ahead else 0


def with_members(
    load: FeederLoad, present: Mapping[str, Span], gone: Collection[str], now: int
) -> FeederLoad:
    """`present` has the readings' span of each home that has just answered. A home that is away stays."""
    heard = {home: min(span.end, now) for home, span in present.items() if span.start < now}
    members = {
        home: end
        for home, end in sorted((load.members | heard).items())
        if home not in gone and end >= now - MAX_SILENCE
    }
    if load.in_total.keys() <= members.keys():
        return load.changed(members=members)
    return load.restarted().changed(members=members)


def next_order(
    load: FeederLoad, present: Mapping[str, Span], now: int, ahead: Span | None, min_group: int
) -> SumOrder | None:
    """None if too few homes have new readings. Those steps then wait for a later sum."""
    spans = {home: span for home, span in present.items() if home in load.members}
    if len(spans) < min_group:
        return None
    # Before its first reading a home adds a guess, which would not hide the others for long.
    start = sorted(span.start for span in spans.values())[max(min_group, math.ceil(len(spans) / 2)) - 1]
    if load.asked_until is not None:
        start = load.asked_until
    start += max((now - HISTORY - start) // load.step, 0) * load.step
    ends = sorted((min(span.end, now) for span in spans.values()), reverse=True)
    waited_for = sum(end >= ends[len(ends) // 2] - MAX_LAG for end in ends)
    needed = max(min_group, math.ceil(len(ends) / 2), math.ceil(WAITED_FOR * waited_for))
    ready = (ends[needed - 1] - start) // load.step
    end = start + min(ready, MAX_STEPS) * load.step
    homes = tuple(sorted(home for home, span in spans.items() if span.start < end))
    if ready < 1 or len(homes) < min_group:
        return None
    is_last = ready <= MAX_STEPS
    ahead = _not_yet_given(load, ahead, start) if ahead and is_last else None
    return SumOrder(
        feeder=load.name, homes=homes, step=load.step, span=Span(start, end), ahead=ahead, is_last=is_last
    )


def _not_yet_given(load: FeederLoad, ahead: Span, anchor: int) -> Span | None:
    """The part of the forecasts that no sum has had, moved to the grid that `anchor` lies on."""
    first = max(ahead.start, load.forecast_until or ahead.start, ahead.end - (MAX_STEPS + 100) * load.step)
    first, end = (time + (anchor - time) % load.step for time in (first, ahead.end))
    return Span(first, end) if first < end else None


def given_steps(real: Indices, homes: int, min_group: int) -> Mask:
    """A step at which few homes have a reading is withheld, since its sum would show theirs."""
    return np.asarray(real >= max(min_group, homes / 2))


def summing_days(days: Sequence[date], times: IssueTimes, spans: Mapping[str, Span], step: int) -> list[date]:
    """The days on which a run over history must sum, to know what daily sums would have given.

    One sum can cover many days, as long as no home joins or leaves.
    """
    most = min(MAX_STEPS * step, HISTORY) // DAY - 1
    homes = [
        {home for home, span in spans.items() if span.start < now <= span.end + MAX_SILENCE}
        for now in map(times.time, days)
    ]
    return [
        day
        for place, day in enumerate(days)
        if place in (0, len(days) - 1)
        or not place % most
        or not homes[place - 1] == homes[place] == homes[place + 1]
    ]
