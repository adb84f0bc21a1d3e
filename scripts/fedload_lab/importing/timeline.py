"""One client's rows from the spool, as clean intervals in UTC."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedload.basics import Floats, Indices
from fedload.errors import FedloadError
from fedload_lab.importing.cleaning import SPOILED, merge_repeats, sentinels_in
from fedload_lab.importing.clocks import local_timezone, to_utc
from fedload_lab.importing.intervals import find_durations, near_the_rest, usual_gap, without_jitter
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, OFFSET, Channel, Spool

MOST_DOUBTFUL_SHARE = 0.2


@dataclass(frozen=True)
class Grid:
    start: int
    step: int
    length: int


@dataclass(frozen=True)
class Timeline:
    starts: Indices
    durations: Indices
    columns: dict[str, Floats]  # terms are in kW or kWh
    timezone: str
    last_row: int  # its stamp, whether it has a value or not

    def resample(self, values: Floats, grid: Grid, partial: bool) -> Floats:
        """Means over a grid that is no finer. Unless `partial`, a step needs all of its readings."""
        step, length = grid.step, grid.length
        slots = (self.starts - grid.start) // step
        usable = ~np.isnan(values) & (slots >= 0) & (slots < length)
        slots, seconds = slots[usable], self.durations[usable]
        covered = np.bincount(slots, seconds, length)
        total = np.bincount(slots, values[usable] * seconds, length)
        means: Floats = total / np.where(covered > 0 if partial else covered == step, covered, np.nan)
        return means


def read_timeline(
    spool: Spool, client: str, options: ImportOptions, dropped: Counter[str]
) -> Timeline | None:
    """None with fewer than two readings, which cannot show their interval."""
    channels = spool.channels(client)
    if len({channel.source.stamps_at_end for channel in channels}) > 1:
        raise FedloadError(
            f"Some files of {client} stamp an interval's start and some its end. Set --stamps."
        )
    at_end = channels[0].source.stamps_at_end and not options.cumulative  # a register is read at an instant
    frames, clocks, offsets = zip(
        *(_in_utc(spool, client, channel, options, dropped) for channel in channels), strict=True
    )
    rows = pd.concat(frames)
    rows.index = pd.Index(without_jitter(rows.index.to_numpy()))
    usual = usual_gap(np.unique(rows.index))  # empty rows show the interval as well as any
    last_row = int(rows.index.to_numpy().max(initial=0))
    rows = rows.dropna(how="all")
    terms = {term.key: term for channel in channels for term, _ in channel.terms}
    counted = [name for name in rows if name in terms or not terms]
    total = len(rows)
    rows = merge_repeats(rows, counted, dropped)
    if dropped["conflicting"] > max(MOST_DOUBTFUL_SHARE * total, 10):
        raise FedloadError(
            f"{channels[0].source.path}: {client} has different readings for the same time in "
            f"{dropped['conflicting']} of {total} rows. If they are several meters, tell them apart with "
            "--id-column or --id-from-path."
        )
    if len(rows) >= 2:
        near = near_the_rest(rows.index.to_numpy())
        dropped["a year from the rest"] += int((~near).sum())
        rows = rows[near]
    if len(rows) < 2:
        return None
    times = rows.index.to_numpy()
    durations, trusted = find_durations(times, usual, at_end, dropped)
    if (~trusted).sum() > max(MOST_DOUBTFUL_SHARE * len(times), 10):
        raise FedloadError(
            f"{channels[0].source.path}: the stamps of {client} are not evenly spaced: {(~trusted).sum()} of "
            f"{len(times)} are off its usual interval, so the length of each reading is unknown."
        )
    if not trusted.any():
        return None
    if at_end:  # 00:59 is how some write the end of the hour
        times = times + 60 * ((times % durations == durations - 60) & (durations > 120))
    # Weather has no calendar of its own.
    timezone = (
        local_timezone(channels[0].source, np.concatenate(clocks), np.concatenate(offsets))
        if terms
        else "UTC"
    )
    zeros = {name: 0 for name, term in terms.items() if term.empty_is_zero}
    rows = rows[trusted].fillna(zeros).replace(SPOILED, np.nan)
    columns = {str(name): column.to_numpy() for name, column in rows.items()}
    return Timeline((times - at_end * durations)[trusted], durations[trusted], columns, timezone, last_row)


def _in_utc(
    spool: Spool, client: str, channel: Channel, options: ImportOptions, dropped: Counter[str]
) -> tuple[pd.DataFrame, Floats, Floats]:
    """The rows by their times, and each stamp's clock and offset as they were written."""
    rows = spool.rows(client, channel)
    clock, offset = rows.pop(CLOCK).to_numpy(), rows.pop(OFFSET).to_numpy()
    sizes = {term.key: unit.kilo for term, unit in channel.terms}
    dropped["no value"] += int(rows.isna().all(axis=1).sum())
    columns = {}
    for name, column in rows.items():
        is_sentinel = sentinels_in(column.to_numpy(), options.missing)
        dropped["sentinel"] += int(is_sentinel.sum()) if name in sizes else 0
        columns[name] = np.where(is_sentinel, SPOILED, column * sizes.get(str(name), 1))
    rows = pd.DataFrame(columns, index=rows.index)
    has_load = (rows[[name for name in rows if name in sizes or not sizes]].abs() > 0).any(axis=1).to_numpy()
    times = to_utc(clock, offset, has_load, channel.source, dropped)
    keep = ~np.isnan(times)
    return rows[keep].set_axis(times[keep].astype(np.int64)), clock, offset
