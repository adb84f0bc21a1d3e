"""A run's first step. Each client describes its readings, and the server fixes the layout from that."""

from collections.abc import Mapping
from dataclasses import replace

from fedload.errors import FedloadError
from fedload.federation.opening import agree_on_layout, odd_ones_out
from fedload.federation.phases.base import Answer, Closed, Phase, Resources, results_of
from fedload.federation.span import beyond_span, outside_span
from fedload.federation.state import RunState
from fedload.protocol.results import Description
from fedload.protocol.tasks import Describe
from fedload.series.times import parse_timezone


class DescribePhase(Phase):
    rereads_data = True

    def tasks(self, state: RunState) -> dict[str, Describe]:
        return dict.fromkeys(state.roles, Describe(id=state.task_id, round=state.round))

    def check(self, state: RunState, client: str, answer: Answer) -> None:
        description = answer.result
        assert isinstance(description, Description)
        if state.data.get(client, description.data) != description.data:
            raise FedloadError("It does not hold the readings that the run was submitted for.")
        if description.end <= description.start:
            raise FedloadError("Its readings end before they start.")
        try:
            parse_timezone(description.timezone)
        except ValueError:
            raise FedloadError("Its time zone is unknown.") from None

    def close(self, state: RunState, answers: Mapping[str, Answer], resources: Resources) -> Closed:
        descriptions, split = results_of(answers, Description), state.experiment.data.split
        # Only a pilot is submitted without data hashes. Nobody has checked its readings, and one odd
        # device must not stop the rest.
        odd = {} if state.data else odd_ones_out(descriptions)
        odd |= outside_span(split, _without(descriptions, odd))
        descriptions = _without(descriptions, odd)
        return Closed(
            replace(
                state,
                stage="survey",
                left_out=state.left_out | odd,
                beyond_span=beyond_span(split, descriptions),
                data={client: found.data for client, found in descriptions.items()},
                layout=agree_on_layout(state.experiment, descriptions),
                unit=next(iter(descriptions.values())).unit,
            )
        )


def _without(descriptions: dict[str, Description], left_out: dict[str, str]) -> dict[str, Description]:
    return {client: found for client, found in descriptions.items() if client not in left_out}
