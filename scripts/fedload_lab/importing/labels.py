"""Rows that share a stamp and differ in a label: import and export, or tariffs, of one meter."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import pandas as pd

from fedload.errors import FedloadError, name_some
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import CLOCK, LABELS, OFFSET, Channel, Source
from fedload_lab.importing.vocabulary import has_word

MAX_STRAY_CLASHES = 10  # more than this, or than a fifth of the stamps, show a second series


def split_by_label(
    client: str, rows: pd.DataFrame, channel: Channel, options: ImportOptions
) -> Iterator[tuple[Channel, pd.DataFrame]]:
    """The rows of each series, with terms of their own. Most tables hold one series for a client."""
    source = channel.source
    if LABELS not in rows:
        yield channel, rows
        return
    labels, rows = source.labels_of(rows[LABELS].to_numpy()), rows.drop(columns=LABELS)
    is_told = bool(options.import_rows or options.export_rows)
    named = set(map(column_key, options.import_rows + options.export_rows))
    telling = [
        name
        for name, column in labels.items()
        if named & set(map(column_key, distinct := column.unique()))
        or (all(map(_sign, distinct)) and (len(distinct) > 1 or has_word(distinct[0], "import|export")))
        or (len(distinct) > 1 and any(_sign(label) < 0 for label in distinct))
    ]
    if clashing := _clashing(rows, labels, telling, [term.key for term, _ in channel.terms]):
        if not is_told:
            ask_about(
                client, source, labels[clashing], f"several readings for one time in {source.time_columns}"
            )
        telling += clashing
    if not telling:
        yield channel, rows
        return
    for key, places in labels.groupby(telling, sort=False).indices.items():
        cells = [str(cell) for cell in (key if isinstance(key, tuple) else [key])]
        label, signs = " ".join(cells), {_sign(cell) for cell in cells}
        if has_word(label, vocabulary.NOT_ELECTRICITY) and not named & set(map(column_key, cells)):
            source.notes.append(f"Rows left out: {label!r}.")
            continue
        if not (is_told or any(signs)):
            ask_about(client, source, labels[telling], "rows of export, beside others of an unknown kind")
        is_export = -1 in signs and not set(map(column_key, options.import_rows)) & set(
            map(column_key, cells)
        )
        is_export |= bool(set(map(column_key, options.export_rows)) & set(map(column_key, cells)))
        source.notes.append(f"Rows {'subtracted' if is_export else 'added'}: {label!r}.")
        terms = {term.key: (_term_of(term, label, is_export), unit) for term, unit in channel.terms}
        # The rows of export repeat the inputs, or hold their own cost, so only the others give them.
        kept = [name for name in rows if not is_export or name in (CLOCK, OFFSET, *terms)]
        own = rows[kept].iloc[places].rename(columns={old: term.key for old, (term, _) in terms.items()})
        yield Channel(source, tuple(terms.values())), own


def _term_of(term: Term, label: str, is_export: bool) -> Term:
    return (EXPORTED.named(term.pattern) if is_export else term).named(label)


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


def _clashing(
    rows: pd.DataFrame, labels: pd.DataFrame, telling: list[object], terms: list[str]
) -> list[object]:
    """The other columns of labels that differ between rows with one stamp and different readings."""
    others = [name for name in labels if name not in telling and labels[name].nunique() > 1]
    readings = [name for name in terms if name in rows]
    if not (others and readings):
        return []
    stamps = (rows[CLOCK] - rows[OFFSET].fillna(0)).to_numpy()
    table = pd.concat([labels[others], rows[readings]], axis=1)
    counts = table.groupby([stamps, *(labels[name] for name in telling)], sort=False).nunique()
    clashes = counts[(counts[readings] > 1).any(axis=1)]
    limit = min(MAX_STRAY_CLASHES, len(counts) / 5)
    return [name for name in others if np.count_nonzero(clashes[name] > 1) > limit]


def _sign(label: str) -> int:
    """-1 for a known word of export, 1 for one of import, and 0 for any other label."""
    return -1 if has_word(label, vocabulary.EXPORT) else int(has_word(label, vocabulary.IMPORT))
