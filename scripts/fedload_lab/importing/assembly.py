"""One client's readings: the target from its terms, as mean power on the data set's grid."""

from datetime import datetime

import numpy as np

from fedload.basics import HOUR, Floats
from fedload.errors import FedloadError
from fedload.series.times import format_duration, format_stamp, parse_timezone
from fedload_lab.importing.cleaning import looks_cumulative, register_differences
from fedload_lab.importing.spool import Channel
from fedload_lab.importing.timeline import Grid, Timeline

MOST_STEPS = 5_000_000


def target_in_kilowatts(
    client: str, timeline: Timeline, channels: list[Channel], cumulative: bool | None
) -> Floats:
    kinds = dict.fromkeys((term, unit.is_energy) for channel in channels for term, unit in channel.terms)
    if len(kinds) > len({term for term, _ in kinds}):
        raise FedloadError(f"{client} has some readings as power and some as energy. Give them one unit.")
    total = np.zeros(len(timeline.starts))
    present = [(term, is_energy) for term, is_energy in kinds if term.key in timeline.columns]
    for term, is_energy in present:
        values = timeline.columns[term.key]
        if cumulative:
            values = _differences(client, timeline, values, is_energy)
        elif cumulative is None and looks_cumulative(values):
            raise FedloadError(
                f"{channels[0].source.path}: the values of {client} hardly ever fall, like a meter's running "
                "total. Add --cumulative to take their differences, or --no-cumulative if they are load."
            )
        power = values * HOUR / timeline.durations if is_energy else values
        total += power if term.sign > 0 else -np.abs(power)  # meters write export with either sign
    has_main_term = any(term.sign > 0 and not term.empty_is_zero for term, _ in present)
    return total if has_main_term else total * np.nan


def choose_grid(client: str, timeline: Timeline, step: int) -> Grid:
    """Steps start on the local hour, where the readings do."""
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
    if length > MOST_STEPS:
        raise FedloadError(
            f"{client} runs from {format_stamp(first)} to {format_stamp(last)}, which is over the limit of "
            f"{MOST_STEPS:,} steps. Choose a longer --step."
        )
    return Grid(start, step, length)


def _differences(client: str, timeline: Timeline, register: Floats, is_energy: bool) -> Floats:
    """Energy between two readings. Across a gap it is unknown."""
    if not is_energy:
        raise FedloadError(
            f"--cumulative needs a unit of energy, such as kWh, but {client} has one of power."
        )
    is_next = np.diff(timeline.starts, append=0) == timeline.durations
    return np.where(is_next, register_differences(register), np.nan)
