"""Adding up each feeder's load, at the end of a run and in each daily job.

Each feeder takes two masked sums. The first counts the homes that have a reading at each step. The second
adds their load at the steps where enough of them have one, and their own forecasts.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from fedload.basics import DAY, Mask
from fedload.errors import FedloadError
from fedload.federation.faults import away_days
from fedload.federation.feeder_book import WHOLE_FLEET, described, homes_by_feeder, spans_of, too_small
from fedload.federation.phases.base import Closed, OpenedPhase
from fedload.federation.phases.masked_sum import MaskedSumPhase, Reply, Total
from fedload.federation.resources import Resources
from fedload.federation.state import BaseRun, ForecastJob, Run
from fedload.feeders.differences import UNITS, from_words
from fedload.feeders.forecast import FeederForecast, describe_delay, forecast_feeder
from fedload.feeders.load import HISTORY, FeederLoad
from fedload.feeders.orders import (
    Span,
    SumOrder,
    given_steps,
    next_order,
    summing_days,
    with_members,
)
from fedload.protocol.feeders import CountReadings, SumLoad
from fedload.protocol.masking import Inbox, Terms
from fedload.protocol.results import Done, MeterFacts
from fedload.protocol.schedule import FeederResults
from fedload.protocol.tasks import SHORT_HASH, Task, TaskHeader
from fedload.series.issue_times import IssueTimes

LONG_SUM = 7 * DAY


class Pending(NamedTuple):
    """A feeder whose sums are still to be brought up to a time."""

    feeder: str
    now: int
    ahead: Span | None


Queue: TypeAlias = tuple[Pending, ...]


@dataclass(frozen=True)
class FeedersPhase(OpenedPhase[Done]):
    """This step asks no client. It plans the next sum, and after the last one it forecasts."""

    name = "feeders"

    queue: Queue = ()
    part: int = 0  # how many sums the run has begun

    @classmethod
    def begin(cls, run: Run, resources: Resources) -> tuple[Run, Self]:
        layout, queue = run.setup.layout, []
        for name, homes in _describe_feeders(run, resources).items():
            load = resources.feeders.get(name)
            times = IssueTimes(load.timezone, layout.issue)
            days = times.days_within(*layout.span("test"))
            first_target = times.target_span(days[0])[0] if days else 0
            for day in summing_days(days, times, spans_of(homes, load), load.step):
                queue.append(Pending(name, times.time(day), Span(first_target, times.target_span(day)[1])))
            queue.append(Pending(name, layout.boundaries[-1], None))
        return run, cls(tuple(queue))

    @classmethod
    def of_job(cls, job: ForecastJob, resources: Resources) -> Self:
        _describe_feeders(job, resources)
        ahead = Span(*job.issue.times.target_span(job.issue.day))
        return cls(tuple(Pending(name, job.issue.now, ahead) for name in resources.feeders.names()))

    def participants(self, run: BaseRun) -> Sequence[str]:
        return ()

    def task(self, run: BaseRun, client: str, header: TaskHeader) -> Task:
        raise NotImplementedError

    def check(self, run: BaseRun, client: str, result: Done, update: bytes) -> None:
        """This step has no results."""

    def close(
        self, run: BaseRun, results: Mapping[str, Done], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        meters, min_group = _meters(run), run.experiment.privacy.min_group
        by_feeder = homes_by_feeder(meters)
        for place, (name, now, ahead) in enumerate(self.queue):
            load = resources.feeders.get(name)
            present = spans_of(by_feeder.get(name, {}), load)
            gone = [
                home
                for home in load.members
                if home not in present and (home in meters or home not in run.clients)
            ]
            # A pilot's server may have later sums already, from an earlier run.
            if load.asked_until is not None and now <= load.asked_until:
                continue
            resources.feeders.put(load := with_members(load, present, gone, now))
            if len(load.members) < min_group:
                resources.feeders.put(load.changed(problem=too_small(name, len(load.members), min_group)))
            elif order := next_order(load, present, now, ahead, min_group):
                terms = Terms(purpose="counts", round=run.round, size=len(order.homes), min_group=min_group)
                rest = self.queue[place + order.is_last :]
                return Closed(
                    run,
                    CountsPhase(
                        terms=terms, asked=order.homes, order=order, now=now, queue=rest, part=self.part + 1
                    ),
                )
        return Closed(_with_forecasts(run, resources) if isinstance(run, ForecastJob) else run)


@dataclass(frozen=True, kw_only=True)
class FeederSumPhase(MaskedSumPhase[BaseRun]):
    sends_update = False  # Testing clients are on feeders too, and their tokens may upload no update.

    order: SumOrder
    now: int
    queue: Queue
    part: int

    def task(self, run: BaseRun, client: str, header: TaskHeader) -> Task:
        return super().task(run, client, header).model_copy(update={"part": self.part})

    def quorum(self, run: BaseRun, asked: Collection[str]) -> int:
        """One feeder must not hold up the others."""
        return 0

    def void(self, run: BaseRun, reason: str) -> Closed:
        rest = tuple(each for each in self.queue if (each.feeder, each.now) != (self.order.feeder, self.now))
        return Closed(run, VoidSumPhase(rest, self.part, self.order.feeder, reason))

    def title(self, run: BaseRun) -> str:
        return f"{self.trip} of the sum of the feeder {self.order.feeder}"

    def away(self, run: BaseRun, client: str) -> tuple[int, ...]:
        """A daily job leaves out a client that is away. A run sums many days at once, and skips some."""
        return away_days(run.experiment, client, self.order.span) if isinstance(run, Run) else ()


@dataclass(frozen=True)
class VoidSumPhase(FeedersPhase):
    name = "void_sum"

    feeder: str = ""
    reason: str = ""

    def close(
        self, run: BaseRun, results: Mapping[str, Done], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        problem = f"The latest sum of {self.feeder} is void, since {self.reason}."
        resources.feeders.put(resources.feeders.get(self.feeder).changed(problem=problem))
        return super().close(run, results, tasks, resources)


@dataclass(frozen=True, kw_only=True)
class CountsPhase(FeederSumPhase):
    name = "masked_counts"

    def lengths(self, run: BaseRun) -> tuple[int, int]:
        return 0, self.order.steps

    def vector_task(self, run: BaseRun, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        return CountReadings(
            **header, span=self.order.span, now=self.now, away=self.away(run, client), inbox=inbox
        )

    def complete(self, run: BaseRun, total: Total, resources: Resources) -> Closed:
        load, homes = resources.feeders.get(self.order.feeder), total.clients
        return Closed(
            run,
            LoadPhase(
                terms=self.terms.model_copy(update={"purpose": "load", "size": len(homes)}),
                asked=homes,
                order=self.order,
                now=self.now,
                queue=self.queue,
                part=self.part,
                real=tuple(total.weights.tolist()),
                last_sums={home: load.in_total[home] for home in homes if home in load.in_total},
            ),
        )


@dataclass(frozen=True, kw_only=True)
class LoadPhase(FeederSumPhase):
    name = "masked_load"

    real: tuple[int, ...]  # how many of the homes that were counted have a reading at each step
    last_sums: dict[str, int]

    def lengths(self, run: BaseRun) -> tuple[int, int]:
        return 0, 2 * (self.order.steps + self.order.steps_ahead)

    def vector_task(self, run: BaseRun, client: str, header: TaskHeader, inbox: Inbox) -> Task:
        edges = np.flatnonzero(np.diff(~self._is_given, prepend=False, append=False)).reshape(-1, 2)
        return SumLoad(
            **header,
            span=self.order.span,
            now=self.now,
            away=self.away(run, client),
            inbox=inbox,
            withheld=tuple(map(tuple, edges.tolist())),
            last_sum=self.last_sums.get(client),
            ahead=self.order.ahead,
            plan=run.setup.plan[:SHORT_HASH] if isinstance(run, Run) and self.order.ahead else None,
        )

    def quorum(self, run: BaseRun, asked: Collection[str]) -> int:
        """Hours that the homes have sent cannot be asked for again, so a long sum waits for them."""
        is_long = self.order.span.end - self.order.span.start > LONG_SUM
        return min(self.terms.min_group, len(asked)) if is_long and self.trip in ("vectors", "unmask") else 0

    def close(
        self, run: BaseRun, results: Mapping[str, Reply], tasks: Mapping[str, Task], resources: Resources
    ) -> Closed:
        # A home that drops out now may have been one of the few with a reading.
        fewest = (
            int(np.min(self.real, where=self._is_given, initial=self.terms.size))
            - self.terms.size
            + len(results)
        )
        if self.trip == "vectors" and fewest < self.terms.min_group:
            return self.void(run, "too few homes with a reading were left")
        closed = super().close(run, results, tasks, resources)
        if isinstance(closed.next_phase, LoadPhase) and closed.next_phase.trip == "vectors":
            load, ahead = resources.feeders.get(self.order.feeder), self.order.ahead
            until = ahead.end if ahead else load.forecast_until
            resources.feeders.put(load.changed(asked_until=self.order.span.end, forecast_until=until))
        return closed

    def complete(self, run: BaseRun, total: Total, resources: Resources) -> Closed:
        load, order = resources.feeders.get(self.order.feeder), self.order
        if load.asked_until != order.span.end:
            return self.void(run, "another run has summed this feeder meanwhile")
        summed, forecasts = np.split(from_words(total.weights), [order.steps])
        load = load.with_sum(order.span.start, summed, np.array(self.real), self._is_given, total.clients)
        if order.ahead:
            # The homes that are away are taken to be like the others.
            scaled = forecasts / UNITS * len(load.members) / len(total.clients)
            ahead = zip(range(*order.ahead, load.step), scaled.round(4).tolist(), strict=True)
            load = load.changed(bottom_up=load.bottom_up | dict(ahead))
        resources.feeders.put(load)
        return Closed(run, FeedersPhase(self.queue, self.part))

    @property
    def _is_given(self) -> Mask:
        return given_steps(np.array(self.real), self.terms.size, self.terms.min_group)


def _meters(run: BaseRun) -> dict[str, MeterFacts]:
    return {name: row.meter for name, row in run.clients.items() if row.meter and row.left_out is None}


def _describe_feeders(run: BaseRun, resources: Resources) -> dict[str, dict[str, MeterFacts]]:
    by_feeder = homes_by_feeder(_meters(run))
    if set(resources.feeders.names()) - {WHOLE_FLEET}:  # Only homes on no feeder may have answered today.
        by_feeder.pop(WHOLE_FLEET, None)
    for name, homes in by_feeder.items():
        resources.feeders.put(described(name, resources.feeders.find(name), homes, run.experiment))
    return by_feeder


def _with_forecasts(job: ForecastJob, resources: Resources) -> ForecastJob:
    forecasts, problems, named = [], {}, homes_by_feeder(_meters(job))
    for name in resources.feeders.names():
        load = resources.feeders.get(name)
        # The sums cannot be asked for again, so a wrong clock must not decide which of them are dropped.
        resources.feeders.put(load.between(load.end - HISTORY, load.end))
        if not (load.members or name in named):
            continue
        try:
            forecasts.append(forecast := _forecast(load, job))
            if delay := describe_delay(forecast):
                problems[name] = delay
        except FedloadError as error:
            problems[name] = str(error)
        if load.problem:
            problems[name] = load.problem
    return replace(job, feeders=FeederResults(forecasts=tuple(forecasts), problems=problems))


def _forecast(load: FeederLoad, job: ForecastJob) -> FeederForecast:
    return forecast_feeder(
        load, IssueTimes(load.timezone, job.issue.times.issue), job.issue.day, len(load.members)
    )
