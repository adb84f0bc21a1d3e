"""Adds up a client's terms (load, tariffs, export) to its target power, and chooses its time grid."""

from datetime import datetime

import numpy as np

from fedload.basics import HOUR, Floats
from fedload.errors import FedloadError
from fedload.series.readings import MAX_STEPS
from fedload.series.times import format_duration, format_stamp, parse_timezone
from fedload_lab.importing.timeline import Grid, Timeline


def target_in_kilowatts(timeline: Timeline) -> Floats:
    terms = [term for term in timeline.terms if term.key in timeline.columns]
    is_filled = {term: ~np.isnan(timeline.columns[term.key]) for term in terms}
    total = np.zeros(len(timeline.starts))
    if not any(term.sign > 0 and not term.empty_is_zero for term in terms):
        return total * np.nan
    for term in terms:
        values, empty_is_zero = timeline.columns[term.key], term.empty_is_zero
        if empty_is_zero is None and len(terms) > 1:
            # Tariffs alternate, so an empty one is zero. Phases are read together, so an empty one is a gap.
            siblings = [other for other in terms if other != term and other.sign > 0]
            others = np.any([is_filled[other] for other in siblings or set(terms) - {term}], axis=0)
            empty_is_zero = bool(2 * (is_filled[term] & others).sum() < others.sum())
        values = np.where(
            np.isinf(values), np.nan, np.where(is_filled[term] | (not empty_is_zero), values, 0)
        )
        power = values * HOUR / timeline.durations if timeline.terms[term] else values
        total += power if term.sign > 0 else -np.abs(power)  # meters write export with either sign
    return np.where(np.any(list(is_filled.values()), axis=0), total, np.nan)


def choose_grid(client: str, timeline: Timeline, step: int) -> Grid:
    """Chooses the time grid. Its steps start on the local hour if the readings do."""
    for duration in np.unique(timeline.durations).tolist():
        if duration > HOUR:
            raise FedloadError(
                f"The readings of {client} are {format_duration(duration)} apart. The limit is 1h."
            )
        if step % duration:
            raise FedloadError(
                f"The readings of {client} are {format_duration(duration)} apart, which does not "
                f"add up to steps of {format_duration(step)}. Set --step to a multiple of that."
            )
    first, last = int(timeline.starts[0]), int(timeline.starts[-1])
    longest = int(timeline.durations.argmax())
    offset = datetime.fromtimestamp(first, parse_timezone(timeline.timezone)).utcoffset()
    local_midnight = -int(offset.total_seconds()) if offset else 0
    anchor = local_midnight + int((timeline.starts[longest] - local_midnight) % timeline.durations[longest])
    start = first - (first - anchor) % step
    length = (last - start) // step + 1
    if length > MAX_STEPS:
        raise FedloadError(
            f"{client} runs from {format_stamp(first)} to {format_stamp(last)}, which is over the limit of "
            f"{MAX_STEPS:,} steps. Choose a longer --step."
        )
    return Grid(start, step, length)
