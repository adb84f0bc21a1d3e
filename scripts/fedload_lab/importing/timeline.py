"""One client's rows from the spool, as clean intervals in UTC."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedload.basics import HOUR, Floats, Indices, Mask
from fedload.errors import FedloadError
from fedload.series.readings import MAX_STEPS
from fedload.series.times import format_duration, parse_duration
from fedload_lab.importing.cleaning import (
    SPOILED,
    looks_cumulative,
    merge_repeats,
    register_differences,
    sentinels_in,
)
from fedload_lab.importing.clocks import local_timezone, to_utc
from fedload_lab.importing.intervals import find_durations, near_the_rest, usual_gap, without_jitter
from fedload_lab.importing.labels import ask_about, split_by_label
from fedload_lab.importing.layouts.base import Term
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, LABELS, OFFSET, Channel, Source, Spool
from fedload_lab.importing.uneven import mean_on_grid
from fedload_lab.importing.vocabulary import direction

MAX_DOUBTFUL_SHARE = 0.2


@dataclass(frozen=True)
class Grid:
    start: int
    step: int
    length: int


@dataclass(frozen=True)
class Timeline:
    starts: Indices
    durations: Indices
    # A term's values are in kW or kWh. They are NaN where a cell is empty, and SPOILED where it is unusable.
    columns: dict[str, Floats]
    terms: dict[Term, bool]  # whether each term is energy, and not power
    timezone: str
    last_row: int  # the last row's stamp, whether or not that row has a value

    def resample(self, values: Floats, grid: Grid, partial: bool) -> Floats:
        """Averages values onto an equal or coarser grid. Unless `partial`, a step needs all its readings."""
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
    """Returns None for a client with fewer than two readings, since their interval is then unknown."""
    parts = [
        part
        for channel in spool.channels(client)
        for part in split_by_label(client, spool.rows(client, channel), channel, options)
    ]
    if not parts:
        return None
    source = parts[0][0].source
    if len({channel.source.stamps_at_end for channel, _ in parts}) > 1:
        raise FedloadError(
            f"Some files of {client} stamp an interval's start and some its end. Set --stamps."
        )
    at_end = source.stamps_at_end and not options.cumulative  # a register is read at an instant
    kinds = dict.fromkeys((term, unit.is_energy) for channel, _ in parts for term, unit in channel.terms)
    if len(terms := dict(list(kinds))) < len(kinds):
        raise FedloadError(
            f"{client} has some readings as power and some as energy. Give them one unit, or take the rows "
            "of one kind with --import-rows."
        )
    if terms and all(term.sign < 0 for term in terms):
        raise FedloadError(f"{client} has only rows of export. To take them as they are, use --import-rows.")
    if options.cumulative and not all(terms.values()):
        raise FedloadError(
            f"--cumulative needs a unit of energy, such as kWh, but {client} has one of power."
        )
    clocks, offsets = (np.concatenate([rows[name] for _, rows in parts]) for name in (CLOCK, OFFSET))
    timezone = local_timezone(source, clocks, offsets) if terms else "UTC"  # weather has no calendar
    as_stamped = pd.concat(_in_utc(rows, channel, options, dropped) for channel, rows in parts)
    rows = as_stamped.set_axis(without_jitter(as_stamped.index.to_numpy()))
    # Empty rows count too, since their stamps also show the interval.
    usual = usual_gap(np.unique(rows.index))
    if at_end and usual > 120:  # Some files write the end of the hour as 00:59.
        rows.index += 60 * (rows.index % usual == usual - 60)
    last_row = int(rows.index.to_numpy().max(initial=0))
    keys = {term.key for term in terms}
    if len(rows := _one_for_each_time(rows, keys, source, client, dropped)) < 2:
        return None
    if options.cumulative is None and any(looks_cumulative(_values(rows, key)) for key in keys & set(rows)):
        raise FedloadError(
            f"{source.path}: the values of {client} hardly ever fall, like a meter's running "
            "total. Add --cumulative to take their differences, or --no-cumulative if they are load."
        )

    times, off_interval = rows.index.to_numpy(), Counter[str]()
    durations, trusted = find_durations(times, usual, at_end, off_interval)
    if options.cumulative and usual < 300:  # A home automation server logs a total only when it changes.
        trusted &= np.diff(times, append=times[-1] + usual) == durations
    if (~trusted).sum() > (max(MAX_DOUBTFUL_SHARE * len(times), 10) if usual >= 60 else 0):
        _require_one_uneven_series(spool, client, options, any(terms.values()))
        rows = _one_for_each_time(as_stamped, keys, source, client, Counter())
        return Timeline(*_on_even_grid(rows, keys, options, at_end), terms, timezone, last_row)
    dropped.update(off_interval)
    if not trusted.any():
        return None
    if source.length and source.length < durations.min() and any(terms.values()) and not options.cumulative:
        raise FedloadError(
            f"{source.path}: each reading of {client} lasts {format_duration(source.length)}, but they are "
            f"{format_duration(int(durations.min()))} apart, so the energy between them is unknown."
        )
    if len(terms) > 1 and all(terms.values()) and not options.cumulative:
        _require_one_interval(rows[[key for key in rows if key in keys]], durations, client)
    starts, durations, rows = (times - at_end * durations)[trusted], durations[trusted], rows[trusted]
    columns = {str(name): rows[name].to_numpy() if name in keys else _values(rows, name) for name in rows}
    for key in keys & set(columns) if options.cumulative else ():
        is_next = np.diff(starts, append=0) == durations  # across a gap the energy is unknown
        changes = np.where(is_next, register_differences(_values(rows, key)), np.nan)
        columns[key] = _spoiled_after_first(changes, ~np.isnan(columns[key]))
    return Timeline(starts, durations, columns, terms, timezone, last_row)


def _values(rows: pd.DataFrame, name: object) -> Floats:
    return np.where(np.isinf(values := rows[name].to_numpy()), np.nan, values)


def _spoiled_after_first(values: Floats, is_read: Mask) -> Floats:
    """Marks gaps after a term's first reading as SPOILED. Earlier ones stay empty, as before solar panels."""
    return np.where(np.isnan(values) & np.logical_or.accumulate(is_read), SPOILED, values)


def _one_for_each_time(
    rows: pd.DataFrame, terms: set[str], source: Source, client: str, dropped: Counter[str]
) -> pd.DataFrame:
    rows = rows.dropna(how="all")
    total = len(rows)
    rows = merge_repeats(rows, [name for name in rows.columns if name in terms or not terms], dropped)
    if dropped["conflicting"] > max(MAX_DOUBTFUL_SHARE * total, 10):
        raise FedloadError(
            f"{source.path}: {client} has different readings for the same time in {dropped['conflicting']} "
            f"of {total} rows, going by {source.time_columns}, and no column of labels differs between "
            "them. If the time is in other columns, name those with --time-column. For several meters, "
            "give --id-column or --id-from-path."
        )
    if len(rows) < 2:
        return rows
    near = near_the_rest(rows.index.to_numpy())
    dropped["a year from the rest"] += int((~near).sum())
    return rows[near]


def _require_one_interval(energies: pd.DataFrame, durations: Indices, client: str) -> None:
    """Refuses series at different intervals, since an hour's export would all count in one quarter hour."""
    for _, energy in energies.items():
        times = energies.index[is_read := energy.notna()].to_numpy()
        if len(times) >= 24 and (gap := int(np.diff(times).min())) > durations[is_read].max():
            raise FedloadError(
                f"Some series of {client} have a reading every {format_duration(gap)}, and others more "
                "often. They cannot be added up."
            )


def _require_one_uneven_series(spool: Spool, client: str, options: ImportOptions, is_energy: bool) -> None:
    for channel in spool.channels(client):
        source, rows = channel.source, spool.rows(client, channel)
        if not channel.terms or (is_energy and not options.cumulative):
            raise FedloadError(
                f"{source.path}: the stamps of {client} in {source.time_columns} are not evenly spaced, so "
                "the length of each reading is unknown. Only power, or a running total, can be read that way."
            )
        # Two series at uneven times never clash, so only their labels can show them.
        if LABELS in rows and not (options.import_rows or options.export_rows):
            labels = source.labels_of(rows[LABELS].to_numpy())
            is_known = labels.apply(lambda column: all(map(direction, column.unique())))
            if (varying := labels.loc[:, (labels.nunique() > 1) & ~is_known]).size:
                ask_about(client, source, varying, "readings at uneven times, which may be of several series")


def _on_even_grid(
    rows: pd.DataFrame, terms: set[str], options: ImportOptions, at_end: bool
) -> tuple[Indices, Indices, dict[str, Floats]]:
    """Resamples uneven readings to quarter hours or less, which fit the hours of every time zone.

    A running total becomes the energy in each interval.
    """
    length = math.gcd(parse_duration(options.step or "1h"), 900)
    first, last = (int(time) // length * length for time in rows.index[[0, -1]])
    if (last - first) // length > MAX_STEPS:
        raise FedloadError(f"The readings span more than {MAX_STEPS:,} steps. Choose a longer --step.")
    edges, columns = np.arange(first, last + 2 * length, length), {}
    for name in rows.columns:
        own = rows[[name]].dropna()
        times, values = own.index.to_numpy(), _values(own, name)
        if options.cumulative and name in terms:
            changes = register_differences(values)
            # A long gap may be bridged if the total rose little in it, since it then hides little energy.
            is_idle = changes <= np.nan_to_num(pd.Series(changes[changes > 0]).median())
            rates = changes / np.diff(times, append=times[-1:] + 1)
            means = mean_on_grid(times, rates, edges, min_bridge=HOUR, is_idle=is_idle) * length
        else:
            means = mean_on_grid(times, np.append(values[1:], np.nan) if at_end else values, edges)
        columns[name] = (
            _spoiled_after_first(means, edges[1:] > times.min(initial=edges[-1])) if name in terms else means
        )
    return edges[:-1], np.full(len(edges) - 1, length), columns


def _in_utc(
    rows: pd.DataFrame, channel: Channel, options: ImportOptions, dropped: Counter[str]
) -> pd.DataFrame:
    clock, offset, rows = rows[CLOCK].to_numpy(), rows[OFFSET].to_numpy(), rows.drop(columns=[CLOCK, OFFSET])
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
    return rows[keep].set_axis(times[keep].astype(np.int64))
