"""A run's first step. Each client describes its readings, and the server fixes the layout from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fedload.basics import DAY
from fedload.errors import FedloadError
from fedload.federation.feeder_book import require_feeders
from fedload.federation.opening import agree_on_layout, odd_ones_out
from fedload.federation.phases.base import Closed, Phase
from fedload.federation.phases.survey import SurveyPhase
from fedload.federation.resources import Resources
from fedload.federation.span import beyond_span, outside_span
from fedload.federation.state import OpeningRun
from fedload.protocol.results import Description, MeterFacts
from fedload.protocol.tasks import Describe, Task, TaskHeader
from fedload.series.calendar import holiday_calendar
from fedload.series.times import parse_timezone


@dataclass(frozen=True)
class DescribePhase(Phase[OpeningRun, Description]):
    name = "describe"
    rereads_data = True

    def participants(self, run: OpeningRun) -> Sequence[str]:
        return run.clients.rosters.active

    def task(self, run: OpeningRun, client: str, header: TaskHeader) -> Describe:
        until, feeders = run.experiment.data.until_seconds, run.experiment.feeders.enabled
        return Describe(**header, until=until, feeders=feeders or None)

    def check(self, run: OpeningRun, client: str, result: Description, update: bytes) -> None:
        if run.clients[client].data not in (None, result.data):
            raise FedloadError("It does not hold the readings that the run was submitted for.")
        check_meter(result)

    def close(
        self,
        run: OpeningRun,
        results: Mapping[str, Description],
        tasks: Mapping[str, Task],
        resources: Resources,
    ) -> Closed:
        return Closed(*fix_layout(run, results))


def check_meter(meter: MeterFacts) -> None:
    if meter.end <= meter.start:
        raise FedloadError("Its readings end before they start.")
    if DAY % meter.step:
        raise FedloadError("Its step does not divide a day.")
    try:
        parse_timezone(meter.timezone)
        if meter.country:
            holiday_calendar(meter.country, range(0))
    except ValueError:
        raise FedloadError("Its time zone or its country is unknown.") from None


def fix_layout(run: OpeningRun, descriptions: Mapping[str, Description]) -> tuple[OpeningRun, SurveyPhase]:
    split = run.experiment.data.split
    # Only a pilot is submitted without data hashes. Nobody has checked its readings, and one device whose
    # readings do not fit must not stop the others.
    odd = {} if any(row.data for row in run.clients.values()) else odd_ones_out(descriptions)
    odd |= outside_span(split, _without(descriptions, odd))
    descriptions = _without(descriptions, odd)
    survey = SurveyPhase(
        layout=agree_on_layout(run.experiment, descriptions),
        unit=next(iter(descriptions.values())).unit,
        beyond_span=beyond_span(split, descriptions),
    )
    hashes = {client: found.data for client, found in descriptions.items()}
    meters = {
        client: found.facts() for client, found in descriptions.items() if run.experiment.feeders.enabled
    }
    if meters:
        require_feeders(meters, run.experiment)
    rows = {
        client: replace(row, data=hashes.get(client), meter=meters.get(client))
        for client, row in run.clients.items()
        if row.is_sampled
    }
    return run.with_rows(rows).leaving_out(odd), survey


def _without(descriptions: Mapping[str, Description], left_out: dict[str, str]) -> dict[str, Description]:
    return {client: found for client, found in descriptions.items() if client not in left_out}
