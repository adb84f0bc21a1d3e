"""The span of time that most of a fleet shares, and its split into periods."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time
from fractions import Fraction

from fedload.basics import DAY
from fedload.errors import FedloadError
from fedload.experiment.fields import Split
from fedload.protocol.results import Description
from fedload.series.times import format_stamp, parse_duration, parse_timezone


def shared_span(descriptions: Mapping[str, Description]) -> tuple[int, int] | None:
    """The span from when most clients' readings have started, for as long as most of them continue."""
    half = len(descriptions) // 2
    start = sorted(found.start for found in descriptions.values())[half]
    end = sorted((found.end for found in descriptions.values()), reverse=True)[half]
    return (start, end) if start < end else None


def outside_span(split: Split, descriptions: Mapping[str, Description]) -> dict[str, str]:
    """The clients with no reading in the shared span, each with the reason. A four-date split has none."""
    if _is_fixed(split) or not (span := shared_span(descriptions)):
        return {}
    return {
        client: f"has readings from another time than the others ({_dates(found.start, found.end)})"
        for client, found in descriptions.items()
        if found.end <= span[0] or found.start >= span[1]
    }


def beyond_span(split: Split, descriptions: Mapping[str, Description]) -> tuple[str, ...]:
    """The clients whose readings would have moved the split by more than a day."""
    if _is_fixed(split) or _is_for_use(split) or not (span := shared_span(descriptions)):
        return ()
    return tuple(
        client
        for client, found in descriptions.items()
        if found.end > span[1] + DAY or (len(split) == 3 and found.start < span[0] - DAY)
    )


def split_boundaries(split: Split, descriptions: Mapping[str, Description]) -> tuple[int, int, int, int]:
    """The periods' boundaries. Training may start before the shared span, since that leaks nothing."""
    first, span = next(iter(descriptions.values())), shared_span(descriptions)
    earliest = min(found.start for found in descriptions.values())
    latest = max(found.end for found in descriptions.values())
    if isinstance(split, str) or len(split) == 3:
        if not span:
            raise FedloadError(
                "There is no span of time in which most clients have readings. "
                "Choose some with data.clients, or give data.split as dates."
            )
        start, end = span
        if isinstance(split, str):
            if (held_out := end - parse_duration(split) // first.step * first.step) <= start:
                raise FedloadError(f"data.split holds out the last {split}, which is all of the readings.")
            return earliest, held_out, latest, latest
        steps = (end - start) // first.step
        train, validation = Fraction(str(split[0])), Fraction(str(split[1]))  # 0.7 + 0.1 < 0.8 in floats
        inner = [start + math.floor(share * steps) * first.step for share in (train, train + validation)]
        if _is_for_use(split):
            return earliest, inner[0] if validation else latest, latest, latest
        return earliest, inner[0], inner[1], end
    days = [_midnight(day, first.timezone) for day in split]
    start, validation_start, test_start, end = (
        days if len(days) == 4 else (earliest, *days, span[1] if span else latest)
    )
    start, end = max(start, earliest), min(end, latest)
    if validation_start <= start:
        raise FedloadError(
            f"data.split ends the training on {split[len(split) // 2 - 1]}, "
            f"but the readings start at {format_stamp(start)}."
        )
    if test_start >= end:
        raise FedloadError(
            f"data.split starts the test on {split[len(split) // 2]}, "
            f"which is past the readings' end at {format_stamp(end)}."
        )
    return start, validation_start, test_start, end


def _is_fixed(split: Split) -> bool:
    return isinstance(split, tuple) and len(split) == 4


def _is_for_use(split: Split) -> bool:
    """Such a split has no test period, and goes on to the latest reading."""
    return isinstance(split, str) or not split[-1]


def _midnight(day: date, timezone: str) -> int:
    """Dates are midnights in the first client's zone, so that the whole fleet has the same ones."""
    return int(datetime.combine(day, time(), parse_timezone(timezone)).timestamp())


def _dates(start: int, end: int) -> str:
    return f"{format_stamp(start)[:10]} to {format_stamp(end - 1)[:10]}"
