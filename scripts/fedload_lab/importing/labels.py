"""Rows that differ in a label: import and export, or tariffs, of one meter."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

import numpy as np
import pandas as pd

from fedload.basics import DAY, HOUR
from fedload.errors import FedloadError, name_some
from fedload.series.calendar import local_times
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, Term
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, LABELS, OFFSET, Channel, Source
from fedload_lab.importing.vocabulary import direction, has_word

MAX_STRAY_CLASHES = 10  # Clashes at more stamps than this, or at over a fifth of them, show a second series.


def is_among(labels: Iterable[str], named: Iterable[str]) -> bool:
    """Whether any label is in `named`. Case is ignored, but signs are not: `A+` and `A-` are opposites."""
    return not {label.strip().casefold() for label in labels}.isdisjoint(
        label.strip().casefold() for label in named
    )


def split_by_label(
    client: str, rows: pd.DataFrame, channel: Channel, options: ImportOptions
) -> Iterator[tuple[Channel, pd.DataFrame]]:
    """Splits a client's rows into series, each with its own terms. Most tables have only one series."""
    source = channel.source
    if LABELS not in rows:
        yield channel, rows
        return
    labels, rows = source.labels_of(rows[LABELS].to_numpy()), rows.drop(columns=LABELS)
    named = options.import_rows + options.export_rows
    readings = rows.reindex(columns=[term.key for term, _ in channel.terms]).sum(axis=1, min_count=1)
    stamps = rows[CLOCK] - rows[OFFSET].fillna(0)
    telling = [
        name
        for name, column in labels.items()
        if is_among(distinct := column.unique(), named)
        or all(map(direction, distinct))
        or (len(distinct) > 1 and not named and _may_hold_export(column, rows, source))
    ]
    # Once the user has named labels, rows that alternate with zeros are taken for tariffs. Rows that clash in
    # another way may be a second meter.
    if clashing := _clashing(labels, telling, stamps, readings.where(readings != 0) if named else readings):
        ask_about(client, source, labels[clashing], f"several readings for one time in {source.time_columns}")
    if not (telling := telling + _clashing(labels, telling, stamps, readings)):
        yield channel, rows
        return

    signed = {}
    for key, places in labels.groupby(telling, sort=False).indices.items():
        cells = [str(cell) for cell in (key if isinstance(key, tuple) else [key])]
        label, signs = " ".join(cells), set(map(direction, cells))
        if has_word(label, vocabulary.NOT_ELECTRICITY) and not is_among(cells, named):
            source.notes.append(f"Rows left out: {label!r}.")
            continue
        if not (named or any(signs)):
            ask_about(client, source, labels[telling], "rows that may be export")
        is_export = is_among(cells, options.export_rows) or (-1 in signs and not is_among(cells, named))
        source.notes.append(f"Rows {'subtracted' if is_export else 'added'}: {label!r}.")
        signed[label] = (-readings.abs() if is_export else readings).iloc[places].groupby(stamps).first()
        terms = {term.key: (_term_of(term, label, is_export), unit) for term, unit in channel.terms}
        # Inputs are not taken from export rows, which only repeat them or hold their own cost.
        kept = [name for name in rows if not is_export or name in (CLOCK, OFFSET, *terms)]
        own = rows[kept].iloc[places].rename(columns={old: term.key for old, (term, _) in terms.items()})
        yield Channel(source, tuple(terms.values())), own
    if len(signed) > 2 and not options.import_rows and (total := _total_among(pd.DataFrame(signed))):
        ask_about(client, source, labels[telling], f"rows of {total!r}, which are the sum of the others")


def ask_about(client: str, source: Source, labels: pd.DataFrame, problem: str) -> NoReturn:
    found = "; ".join(
        f"{name!r} ({name_some([repr(label) for label in column.unique()], 8)})"
        for name, column in labels.items()
    )
    raise FedloadError(
        f"{source.path}: {client} has {problem}. The rows differ in {found}. "
        "For the directions or tariffs of one meter, name each label of export with --export-rows, and the "
        "rest are added up; --import-rows takes only the labels that it names. "
        "For a client with each label, name the column with --id-column."
    )


def _term_of(term: Term, label: str, is_export: bool) -> Term:
    return (EXPORTED.named(term.pattern) if is_export else term).named(label)


def _may_hold_export(labels: pd.Series, rows: pd.DataFrame, source: Source) -> bool:
    """Whether a label may mean export, going by its words or by its appearing only in daylight.

    A net meter writes one direction at a time, so its rows never clash.
    """
    distinct = labels.unique()
    if any(has_word(label, vocabulary.EXPORT) for label in distinct):
        return True
    clock = rows[CLOCK]
    if source.timezone and rows[OFFSET].notna().all():
        clock = pd.Series(local_times((clock - rows[OFFSET]).to_numpy(np.int64), source.timezone))
    hours = (clock % DAY / HOUR).groupby(labels).agg(["min", "max", "size"])
    by_day = hours.query("5 <= min < 12 < max < 21 and size >= 5")
    return any(not has_word(str(label), vocabulary.TARIFF) for label in by_day.index)


def _clashing(
    labels: pd.DataFrame, telling: list[object], stamps: pd.Series, readings: pd.Series
) -> list[object]:
    """The other columns of labels that differ between rows with one stamp and different readings."""
    if not (others := [name for name in labels if name not in telling and labels[name].nunique() > 1]):
        return []
    table = labels[others].assign(**{LABELS: readings})[readings.notna()]
    counts = table.groupby([stamps, *(labels[name] for name in telling)], sort=False).nunique()
    clashes = counts[counts[LABELS] > 1]
    limit = min(MAX_STRAY_CLASHES, len(counts) / 5)
    return [name for name in others if np.count_nonzero(clashes[name] > 1) > limit]


def _total_among(series: pd.DataFrame) -> str | None:
    """Finds a series that is the sum of the others, such as net flow. Adding it would double the load."""
    total = series.sum(axis=1)
    is_half = series.sub(total / 2, axis=0).abs().le(0.01 * total.abs(), axis=0)[total != 0].mean()
    return str(is_half.idxmax()) if is_half.max() > 0.9 else None
