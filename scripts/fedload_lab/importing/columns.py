"""What each column of a table means: from the options, else the layout, else its name and cells."""

import re
from dataclasses import dataclass, field

from fedload.errors import name_some
from fedload.series.readings import TARGET
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, MAIN, FileLayout, Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import MISSING_WORDS, looks_numeric
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.table import Table
from fedload_lab.importing.target_columns import client_columns, guess_terms, possible_readings
from fedload_lab.importing.time_columns import TimeColumns, find_time_columns
from fedload_lab.importing.vocabulary import has_word


@dataclass
class Columns:
    """By position."""

    time: TimeColumns
    client: int | None = None
    channel: int | None = None
    unit: int | None = None
    terms: dict[int, Term] = field(default_factory=dict)  # the columns that make up the target
    clients: dict[int, str] = field(default_factory=dict)  # a wide table's columns
    inputs: dict[int, str] = field(default_factory=dict)
    left_out: list[int] = field(default_factory=list)

    @property
    def numeric(self) -> list[int]:
        return list(dict.fromkeys([*self.terms, *self.clients, *self.time.slots, *self.inputs]))

    @property
    def text(self) -> list[int]:
        labels = (self.client, self.channel, self.unit)
        return [*self.time.used, *(column for column in labels if column is not None)]


def find_columns(table: Table, layout: FileLayout, options: ImportOptions, is_weather: bool) -> Columns:
    named_times = [_named(table, name) for name in options.time_columns] or _matching(table, *layout.time)
    columns = Columns(find_time_columns(table, named_times))
    free = [
        column
        for column in range(len(table.keys))
        if column not in (*columns.time.used, *columns.time.unused, *columns.time.slots)
    ]
    columns.channel = _first(table, layout.channel) if layout.channel else _channel_column(table, free)
    columns.unit = _first(table, "units?|uom")
    free = [column for column in free if column not in (columns.channel, columns.unit)]
    columns.client = _client_column(table, layout, options, free, columns.time)
    free = [column for column in free if column != columns.client]
    numeric = [column for column in free if looks_numeric(table.cells(column)[:200])]
    if columns.time.slots:
        return columns
    if not is_weather:
        _find_target(table, layout, options, columns, possible_readings(table, free, numeric, options.wide))
    if not columns.clients:
        columns.inputs = _inputs(table, layout, columns, free if layout.signature else numeric)
    if not layout.signature:
        used = set(columns.numeric)
        columns.left_out = [column for column in free if column not in used and table.keys[column]]
    return columns


def target_terms(table: Table, layout: FileLayout, options: ImportOptions) -> tuple[Term, ...]:
    if options.solar and not layout.solar:
        table.refuse("--solar needs a layout that has solar output. Name the column with --value-column.")
    return layout.solar if options.solar else layout.use


def _client_column(
    table: Table, layout: FileLayout, options: ImportOptions, free: list[int], time: TimeColumns
) -> int | None:
    if options.id_column:
        return _named(table, options.id_column)
    if layout.signature or options.wide:
        return _first(table, layout.client) if layout.client else None
    stamps = {tuple(row[column] for column in time.used) for row in table.sample}
    stamps_repeat = len(stamps) < 0.9 * len(table.sample)

    def variety(column: int) -> int:
        return len(set(table.cells(column)))

    # A row number may be called `id` too. It differs on every row, while the stamps do as well.
    named = [
        column
        for column in free
        if re.fullmatch(vocabulary.CLIENT, table.keys[column])
        and (stamps_repeat or variety(column) <= max(len(table.sample) // 3, 1))
    ]
    ids = [column for column in named if table.keys[column].endswith("id")]
    if len(ids) == 1 and variety(ids[0]) == max(map(variety, named)):
        return ids[0]
    if len(named) > 1:
        table.refuse(f"{table.names(named)} could each name the client. Choose one with --id-column.")
    if named:
        return named[0]
    text = [
        column
        for column in free
        if not looks_numeric(table.cells(column))
        and not {cell.lower() for cell in table.cells(column)} <= {"am", "pm", *MISSING_WORDS}
        and not has_word(table.header[column], vocabulary.NOT_LOAD)
    ]
    return text[0] if stamps_repeat and len(text) == 1 else None


def _channel_column(table: Table, free: list[int]) -> int | None:
    words = f"{vocabulary.IMPORT}|{vocabulary.EXPORT}"
    for column in free[:20]:
        cells = set(table.cells(column))
        if cells and all(has_word(cell, words) for cell in cells):
            return column
    return None


def _find_target(
    table: Table, layout: FileLayout, options: ImportOptions, columns: Columns, possible: list[int]
) -> None:
    if options.value_column:
        columns.terms = {_named(table, options.value_column): MAIN}
        if options.export_column:
            columns.terms[_named(table, options.export_column)] = EXPORTED
    elif terms := target_terms(table, layout, options):
        columns.terms = {column: term for term in terms for column in _matching(table, term.pattern)}
    elif not options.wide and (guessed := guess_terms(table, possible, may_be_wide=columns.client is None)):
        columns.terms = guessed
    else:
        columns.clients = client_columns(table, possible)


def _inputs(table: Table, layout: FileLayout, columns: Columns, candidates: list[int]) -> dict[int, str]:
    # Where terms are summed, each may be an input of its own, as Pecan Street's circuits are.
    taken = columns.terms if len(layout.use) < 2 else {}
    inputs: dict[int, str] = {}
    for column in candidates:
        key = table.keys[column]
        if (
            column not in taken
            and re.fullmatch(layout.inputs, key)
            and not re.fullmatch(vocabulary.BOOKKEEPING, key)
        ):
            is_reserved = key in ("time", TARGET) or key in inputs.values()
            inputs[column] = f"{key}_{column + 1}" if is_reserved else key
    return inputs


def _named(table: Table, name: str) -> int:
    if column_key(name) not in table.keys:
        table.refuse(f"there is no column {name!r}. It has {name_some(table.header, 12)}.")
    return table.header.index(name) if name in table.header else table.keys.index(column_key(name))


def _matching(table: Table, *patterns: str) -> list[int]:
    return [column for pattern in patterns if (column := _first(table, pattern)) is not None]


def _first(table: Table, pattern: str) -> int | None:
    return next((column for column, key in enumerate(table.keys) if re.fullmatch(pattern, key)), None)
